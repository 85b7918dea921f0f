/* Goes before the user's text where a launch does nothing, silently, if this function's axis is a variable. */
__attribute__((always_inline)) size_t uk_group_id_by_axis(unsigned int axis) {
    /* A sum, since the optimiser turns a choice back into one call. */
    return (axis == 0) * get_group_id(0) + (axis == 1) * get_group_id(1) + (axis == 2) * get_group_id(2);
}
#define get_group_id uk_group_id_by_axis
