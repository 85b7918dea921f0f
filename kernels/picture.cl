// Pictures of 8-bit channels in buffers, row by row. The arithmetic is integer, so every device gives the same bytes.

// RGBA to luma, by the weights of BT.601. One item a pixel, in one dimension.
kernel void grey(global const uchar4 *rgba, global uchar *luma) {
    size_t i = get_global_id(0);
    uint4 pixel = convert_uint4(rgba[i]);
    luma[i] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z + 128) >> 8;
}

// Where the centre of this item's pixel lies among `side` pixels, in 256ths of a pixel.
int source_position(uint axis, int side) {
    int centre = (2 * (int)get_global_id(axis) + 1) * side, span = 2 * (int)get_global_size(axis);
    return clamp(centre / span * 256 + centre % span * 256 / span - 128, 0, (side - 1) * 256);
}

// Bilinear scaling of one channel. The range is the new width and height. No side may exceed 16,384.
kernel void resize(global const uchar *from, int width, int height, global uchar *to) {
    int x = source_position(0, width), y = source_position(1, height);
    int left = x >> 8, right = min(left + 1, width - 1), across = x & 255;
    int top = y >> 8, bottom = min(top + 1, height - 1), down = y & 255;
    int upper = from[top * width + left] * (256 - across) + from[top * width + right] * across;
    int lower = from[bottom * width + left] * (256 - across) + from[bottom * width + right] * across;
    to[get_global_id(1) * get_global_size(0) + get_global_id(0)] = (upper * (256 - down) + lower * down + 32768) >> 16;
}
