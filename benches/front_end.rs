//! Bytes of source a second through the front end: `cargo bench --features internals --bench front_end`.

use divan::Bencher;
use divan::counter::BytesCount;
use uberkernel::internals::analyse;

/// Two kernels with the usual mix of comments, macros, types and helpers. Each copy numbers its `@`.
const PART: &str = r"
/* A tiled stencil and a gather, for field @.
 * The tile has a border of one cell, which the edge items fill. */
#define TILE_@ 16
#define AT_@(x, y) ((y) * width + (x))
#define CLAMPED_@(v, n) clamp((int)(v), 0, (int)(n) - 1)
#if TILE_@ > 8
typedef float real_@;
#else
typedef double real_@;
#endif

typedef struct {
    real_@ gain, bias;
    int steps;
} settings_@;

__constant float weights_@[9] = {0.0625f, 0.125f, 0.0625f, 0.125f, 0.25f, 0.125f, 0.0625f, 0.125f, 0.0625f};

static inline real_@ fetch_@(__global const real_@ *field, int x, int y, int width, int height) {
    return field[AT_@(CLAMPED_@(x, width), CLAMPED_@(y, height))];
}

__kernel __attribute__((reqd_work_group_size(TILE_@, TILE_@, 1)))
void smooth_@(__global const real_@ *restrict input, __global real_@ *restrict output,
              const int width, const int height, const settings_@ settings) {
    __local real_@ tile[TILE_@ + 2][TILE_@ + 2];
    const int x = get_global_id(0), y = get_global_id(1);
    const int column = get_local_id(0), row = get_local_id(1);
    for (int j = row; j < TILE_@ + 2; j += TILE_@) {
        for (int i = column; i < TILE_@ + 2; i += TILE_@) {
            tile[j][i] = fetch_@(input, x - column + i - 1, y - row + j - 1, width, height);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE); // the whole tile is read below
    real_@ sum = 0.0f;
    #pragma unroll
    for (int k = 0; k < 9; k++) {
        sum += weights_@[k] * tile[row + k / 3][column + k % 3];
    }
    if (x < width && y < height) {
        output[AT_@(x, y)] = mad(sum, settings.gain, settings.bias);
    }
}

// Sums the rows of a sparse matrix, with compensation for rounding.
__kernel void gather_@(__global const float *values, __global const int *columns, __global const int *starts,
                       __global const float4 *input, __global float4 *output) {
    const size_t row = get_global_id(0);
    float4 sum = (float4)(0.0f), error = (float4)(0.0f);
    for (int at = starts[row]; at < starts[row + 1]; ++at) {
        const float4 term = values[at] * input[columns[at]] - error;
        const float4 next = sum + term;
        error = (next - sum) - term;
        sum = next;
    }
    output[row] = isfinite(sum.x) ? sum : (float4)(0.0f, 0.0f, 0.0f, 1.0f);
}
";

fn source(parts: usize) -> String {
    let text: String = (0..parts).map(|part| PART.replace('@', &part.to_string())).collect();
    assert_eq!(analyse(text.as_bytes()).unwrap().stitchable(), 2 * parts);
    text
}

/// Lexing, preprocessing, parsing and analysis, of about 10 kB and 1 MB.
#[divan::bench(args = [4, 400], min_time = 2)]
fn analysis(bencher: Bencher, parts: usize) {
    let text = source(parts);
    bencher.counter(BytesCount::of_str(&text)).bench(|| analyse(text.as_bytes()));
}

#[divan::bench(args = [4, 400], min_time = 2)]
fn analysis_and_rewriting(bencher: Bencher, parts: usize) {
    let text = source(parts);
    bencher.counter(BytesCount::of_str(&text)).bench(|| analyse(text.as_bytes()).map(|analysis| analysis.rewrite()));
}

fn main() {
    divan::main();
}
