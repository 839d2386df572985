// Copies a box whose rows are too short for the copy engines, such as a halo across x.
//
// Consecutive threads take consecutive 32-bit words of the box, so the packed buffer, which may be
// pinned host memory, is read or written in whole lines. Each thread has several loads in flight.

// The source or the target of a copy, with strides in words. It mirrors `Strided` in src/device/packer.rs.
struct Strided {
    unsigned* first;
    long long row, layer;
};

struct Copy {
    Strided to, from;
    unsigned row_words, rows, words;

    __device__ unsigned& at(const Strided& end, unsigned word) const {
        const unsigned row = word / row_words;
        return end.first[word % row_words + row % rows * end.row + row / rows * end.layer];
    }
};

constexpr int IN_FLIGHT = 8;

extern "C" __global__ void __launch_bounds__(1024) kernel(const Copy copy) {
    const unsigned threads = gridDim.x * blockDim.x;
    for (unsigned first = blockIdx.x * blockDim.x + threadIdx.x; first < copy.words; first += IN_FLIGHT * threads) {
        unsigned value[IN_FLIGHT];
#pragma unroll
        for (int n = 0; n < IN_FLIGHT; ++n) {
            if (first + n * threads < copy.words) value[n] = copy.at(copy.from, first + n * threads);
        }
#pragma unroll
        for (int n = 0; n < IN_FLIGHT; ++n) {
            if (first + n * threads < copy.words) copy.at(copy.to, first + n * threads) = value[n];
        }
    }
}
