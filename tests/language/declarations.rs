//! Every form of declaration, and the types and built-in functions that go with them.

use uberkernel::{Arg, Source, f16};

use crate::{case, check, on_device, optional_case, register};

const DECLARATIONS: &str = r#"
#define ID ((int)get_global_id(0))
typedef int count, row[2], *count_pointer;
typedef struct node { count count; struct node *next; } node;
enum colour { RED, GREEN = 5, BLUE };
union bits { float real; uint whole; };
constant int primes[] = {2, 3, 5, 7}, offset = BLUE;
constant char greeting[] = "he" "llo";
extern constant int late;
constant int late = 100;

int twice(int), own_id(void);
static int thrice(int x) { return 3 * x; }
static inline int plus_id(int x) { return x + own_id(); }
int twice(int x) { return 2 * x; }
int own_id() { return ID; }
int __attribute__((overloadable)) kind(int x) { return ID; }
__attribute__((overloadable, noinline)) int kind(float x) { return 1000; }

kernel void types(global count *out) {
    node last = {ID, 0}, first = {.next = &last, .count = BLUE};
    union bits one = {1.0f};
    row pair = {first.next->count, (one.whole >> 23)};
    count_pointer at = pair;
    enum colour colour = GREEN;
    out[ID] = at[0] + at[1] + first.count + colour + ((node){7}).count;
}
kernel void scopes(global int *out) {
    int sum = RED + primes[1];
    { enum { RED = 10 }; int primes = 20, count = 30; sum += RED + primes + count; }
    { typedef char count; struct node { count a[3]; }; sum += sizeof(struct node) + sizeof(count); }
    for (int twice = 0; twice < 2; twice++) sum += twice;
    { int own_id(void); sum += own_id(); }
    goto node;
    sum = 0;
node:
    out[ID] = sum + twice(100);
}
kernel void functions(global int *out) { out[ID] = plus_id(thrice(1)) + kind(1) + kind(1.0f) + ({ int t = late; t + 1; }); }

__attribute__((reqd_work_group_size(4, 1, 1))) kernel void __attribute__((vec_type_hint(int), work_group_size_hint(4, 1, 1)))
attributes(global int *restrict out __attribute__((unused))) {
    struct __attribute__((packed)) { char a; int b; } tight;
    local int tile[4] __attribute__((aligned(64))), single;
    tile[get_local_id(0)] = ID;
    if (get_local_id(0) == 0) single = sizeof tight;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[3 - get_local_id(0)] + single + sizeof tile + (int)((size_t)tile % 64);
}

int second(const global int pair[2]) { return pair[1]; }
kernel void arrays(global int out[], const global int (*pairs)[2], constant row *same) {
    out[ID] = second(pairs[ID]) + same[ID][0];
}
kernel void constants(global int *out) {
    const int size = ~0u >> 30;
    typedef struct { int low, high; } range;
    enum { STEP = 10 };
    constant range ranges[2] = {{1, STEP}, {size, 2 * STEP}};
    constant int first = 40, *at = &first;
    out[ID] = ranges[ID % 2].low + ranges[ID % 2].high + *at + primes[ID % 4] + offset + greeting[2];
}
kernel void reversed(global int *out, local int *scratch) {
    scratch[get_local_id(0)] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = scratch[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void caller(global int *out) { local int mine[4]; reversed(out, mine); out[ID] += 50; }

typedef struct { char tag; long wide; short3 lanes; } mixed;
#pragma pack(push, 1)
struct tight { char tag; int value; };
#pragma pack(pop)
kernel void by_value(global int *out, char tiny, mixed m, int3 three, struct tight t, enum colour c, union bits u, uchar16 many) {
    m.wide += ID;
    out[ID] = tiny + m.tag + m.wide + m.lanes.z + three.z + t.value + c + u.whole + many.sf;
}

int uk_self(int uk_item) { return uk_item + ID; }
constant int UK_POOL = 1, uk0_uk_self = 2, uk_user_uk_self = 3;
struct uk_item { int UK_BODY; };
kernel void uk_main(global int *uk_table) {
    local int uk_pool[4];
    struct uk_item UK_SELF = {4};
    int uk_get_global_id = 5, uk0_primes = 6;
    uk_pool[get_local_id(0)] = uk_self(10);
    uk_table[ID] = uk_pool[get_local_id(0)] + UK_POOL + uk0_uk_self + uk_user_uk_self + UK_SELF.UK_BODY
        + uk_get_global_id + uk0_primes + primes[0];
}
"#;

#[test]
fn declarations() {
    on_device(|engine| {
        let module = &register(engine, Source::code(DECLARATIONS));
        let pairs = engine.buffer_from(&Vec::from_iter(0..16i32)).unwrap();
        let mirrored = |id| id ^ 3;
        let mut mixed = [0u8; 24];
        (mixed[0], mixed[8], mixed[20]) = (1, 20, 30);
        let by_value =
            case(module, "by_value", |id| id - 2 + 1 + 20 + 30 + 400 + 256 + 6 + 1000 + 9).with(move |task| {
                let task = task.arg(-2i8).arg(Arg::bytes(&mixed)).arg([0, 0, 400]).arg(Arg::bytes(&[7, 0, 1, 0, 0]));
                task.arg(6).arg(Arg::bytes(&1000u32.to_ne_bytes())).arg([9u8; 16])
            });
        let cases = [
            case(module, "types", |id| id + 127 + 6 + 5 + 7),
            case(module, "scopes", |id| 3 + 60 + 4 + 1 + id + 200),
            case(module, "functions", |id| 3 + 2 * id + 1000 + 101),
            case(module, "attributes", |id| mirrored(id) + 5 + 16),
            case(module, "arrays", |id| 4 * id + 1).with(move |task| task.arg(&pairs).arg(&pairs)),
            case(module, "constants", |id| [11, 23][id as usize % 2] + 40 + [2, 3, 5, 7][id as usize % 4] + 6 + 108),
            case(module, "reversed", mirrored).with(|task| task.arg(Arg::local(16))),
            case(module, "caller", |id| mirrored(id) + 50),
            by_value,
            case(module, "uk_main", |id| id + 10 + 21 + 2),
        ];
        assert_eq!(check(engine, cases), 1);
    });
}

const BUILT_INS: &str = r#"
#define ID ((int)get_global_id(0))
kernel void stored_halves(global int *out, const global half *in) { out[ID] = 2 * vload_half(ID, in); }
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void halves(global int *out, half by) { out[ID] = (half)ID * by; }
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void doubles(global int *out, double tiny) { out[ID] = (1.0 + tiny * ID - 1.0) / tiny; }
#endif
kernel void prints(global int *out) { out[ID] = ID + (printf("%s", "") >= 0); }
kernel void atomics(global int *out) {
    local int total;
    if (get_local_id(0) == 0) total = 0;
    out[ID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    atomic_add(&total, ID);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&out[ID ^ 1], total);
}
kernel void copies(global int *out) {
    local int tile[4];
    tile[get_local_id(0)] = ID * ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(out + 4 * get_group_id(0), tile, 4, 0);
    wait_group_events(1, &done);
}
kernel void nulls(global int *out, global int *none, constant int *neither) { out[ID] = ID + 10 * (none == 0) + 100 * !neither; }
kernel void step(global int *out) { out[ID] = -ID; }
kernel void dot(global int *out) { int length = 3, min = 4; out[ID] = length * min; }
"#;

#[test]
fn built_in_types_and_functions() {
    on_device(|engine| {
        let module = &register(engine, Source::code(BUILT_INS));
        let halves =
            engine.buffer_from(&Vec::from_iter((0..8u8).map(|id| f16::from_f32(f32::from(id) + 0.5)))).unwrap();
        let cases = [
            case(module, "stored_halves", |id| 2 * id + 1).with(move |task| task.arg(&halves)),
            case(module, "prints", |id| id + 1),
            case(module, "atomics", |id| if id < 4 { 6 } else { 22 }),
            case(module, "copies", |id| id * id),
            case(module, "nulls", |id| id + 110).with(|task| task.arg(Arg::null()).arg(Arg::null())),
            case(module, "step", |id| -id),
            case(module, "dot", |_| 12),
        ];
        let optional = [
            optional_case(module, "halves", |id| 3 * id).map(|case| case.with(|task| task.arg(f16::from_f32(3.0)))),
            optional_case(module, "doubles", |id| id).map(|case| case.with(|task| task.arg(2f64.powi(-40)))),
        ];
        check(engine, cases.into_iter().chain(optional.into_iter().flatten()));
    });
}
