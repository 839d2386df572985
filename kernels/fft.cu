// Fourier transforms of all the lines along one axis, in place, by Stockham's self-sorting method.
//
// A thread block takes BATCH lines, and a thread one butterfly of each stage, in registers. The first stage reads
// global memory and the last writes it; between two stages the lines pass through shared memory. Consecutive threads
// take consecutive points where a line is contiguous, and otherwise the same point of consecutive lines.
// With factors, the lines stay in shared memory to be multiplied by those and transformed back.
//
// A line of a real transform is two rows a and b, as a + i b. If those have the spectra A and B, the line has
// Z(k) = A(k) + i B(k) and Z(-k) = conj A(k) + i conj B(k). Forward, Z ends in shared memory, from which the halves of
// A and B are written. Backward, the first stage makes Z as it reads them.
//
// src/fft/gpu.rs defines `real`, LENGTH, STRIDE, IS_REAL, BATCH, THREADS, PADDED_RUN, RADICES and ROOTS. If STRIDE is 0,
// the launch gives a stride that is more than 1.

#define INLINE __device__ __forceinline__

struct alignas(2 * sizeof(real)) Complex {
    real re, im;
};

INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE Complex operator*(Complex a, Complex b) { return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)}; }
INLINE Complex times_i(Complex a) { return {-a.im, a.re}; }
INLINE Complex scale_add(real factor, Complex a, Complex b) {
    return {fma(factor, a.re, b.re), fma(factor, a.im, b.im)};
}

// exp(-2 pi i power / order), for an order up to the largest radix.
__device__ constexpr Complex root(int order, int power) {
    constexpr Complex roots[] = ROOTS;
    return roots[order * (order - 1) / 2 + power % order];
}

__device__ constexpr int smallest_factor(int number) {
    int factor = 2;
    while (number % factor != 0) ++factor;
    return factor;
}

template <int N>
struct Index {
    static constexpr int value = N;
};

// A loop whose counter is a constant expression.
template <int FIRST, int END, class Body>
INLINE void for_each(Body body) {
    if constexpr (FIRST < END) {
        body(Index<FIRST>{});
        for_each<FIRST + 1, END>(body);
    }
}

template <int ORDER, int POWER>
INLINE Complex times_root(Complex a) {
    constexpr Complex factor = root(ORDER, POWER);
    if constexpr (POWER == 0) return a;
    else if constexpr (4 * POWER == ORDER) return {a.im, -a.re};
    else return a * factor;
}

// The transform of an odd number N of points. The points n and N - n share a cosine and a sine, and so do the results k and N - k.
template <int N>
INLINE void odd_butterfly(Complex (&x)[N]) {
    constexpr int HALF = N / 2;
    const Complex first = x[0];
    Complex sums[HALF], differences[HALF];
#pragma unroll
    for (int n = 1; n <= HALF; ++n) {
        sums[n - 1] = x[n] + x[N - n];
        differences[n - 1] = x[n] - x[N - n];
        x[0] = x[0] + sums[n - 1];
    }
    for_each<1, HALF + 1>([&](auto result) {
        constexpr int K = decltype(result)::value;
        Complex even = first, odd = {0, 0};
        for_each<1, HALF + 1>([&](auto point) {
            constexpr int n = decltype(point)::value;
            constexpr Complex factor = root(N, n * K);
            even = scale_add(factor.re, sums[n - 1], even);
            odd = scale_add(factor.im, differences[n - 1], odd);
        });
        x[K] = even + times_i(odd);
        x[N - K] = even - times_i(odd);
    });
}

// The transform of N points. With N = P Q it is Q transforms of P points, and then P of Q (Cooley and Tukey).
template <int N>
INLINE void butterfly(Complex (&x)[N]) {
    constexpr int P = smallest_factor(N), Q = N / P;
    if constexpr (N == 2) {
        const Complex sum = x[0] + x[1];
        x[1] = x[0] - x[1];
        x[0] = sum;
    } else if constexpr (Q == 1) {
        odd_butterfly(x);
    } else {
        Complex rows[P][Q];
        for_each<0, Q>([&](auto q) {
            constexpr int COLUMN = decltype(q)::value;
            Complex column[P];
#pragma unroll
            for (int p = 0; p < P; ++p) column[p] = x[Q * p + COLUMN];
            butterfly(column);
            for_each<0, P>([&](auto p) {
                constexpr int ROW = decltype(p)::value;
                rows[ROW][COLUMN] = times_root<N, ROW * COLUMN>(column[ROW]);
            });
        });
#pragma unroll
        for (int p = 0; p < P; ++p) {
            butterfly(rows[p]);
#pragma unroll
            for (int q = 0; q < Q; ++q) x[p + P * q] = rows[p][q];
        }
    }
}

// The kernel's argument, which mirrors `FftLaunch` in src/fft/gpu.rs.
struct Launch {
    Complex* values;
    real* reals;
    // At r * SPAN + k, the factor of a stage's input r for the index k within a span.
    const Complex* twiddles;
    // A factor for each value, or null for a plain transform.
    const real* factors;
    // The kernel does nothing if this points to a number that is at most the limit.
    const unsigned long long* cancellation;
    unsigned long long limit;
    unsigned lines, stride;
    // The real rows of a plane. If they are odd, the last one is paired with zeros.
    unsigned real_rows;
    // -1 conjugates on the way in and out, which gives the backward transform.
    int sign;
};

// The index in shared memory of a point of one of the batch's lines.
INLINE unsigned slot(unsigned line, unsigned point) {
    if constexpr (STRIDE != 1) return point * BATCH + line;
    const unsigned packed = line * LENGTH + point;
    // A gap after each thread's results of the first stage spreads them over the banks.
    return packed + packed / PADDED_RUN;
}

// The waves in the half spectrum of a real row.
constexpr unsigned WAVES = LENGTH / 2 + 1;

// The one or two real rows of a line, and their half spectra.
struct RowPair {
    real* reals;
    Complex* waves;
    bool has_second;

    INLINE RowPair(const Launch& launch, unsigned line) {
        const unsigned pairs = (launch.real_rows + 1) / 2, in_plane = line % pairs * 2;
        const long long row = line / pairs * launch.real_rows + in_plane;
        reals = launch.reals + row * LENGTH;
        waves = launch.values + row * WAVES;
        has_second = in_plane + 1 < launch.real_rows;
    }

    INLINE Complex point(unsigned n) const { return {reals[n], has_second ? reals[LENGTH + n] : real(0)}; }

    INLINE void set_point(unsigned n, Complex value) const {
        reals[n] = value.re;
        if (has_second) reals[LENGTH + n] = value.im;
    }

    // Z(n). The mean and the Nyquist wave of a real row have no imaginary part.
    INLINE Complex wave(unsigned n) const {
        const unsigned k = n < WAVES ? n : LENGTH - n;
        const Complex a = waves[k], b = has_second ? waves[WAVES + k] : Complex{0, 0};
        const real sign = k == 0 || 2 * k == LENGTH ? 0 : n < WAVES ? 1 : -1;
        return {fma(-sign, b.im, a.re), fma(sign, a.im, b.re)};
    }

    // Stores A(k) and B(k), from Z(k) and Z(-k).
    INLINE void set_waves(unsigned k, Complex z, Complex opposite) const {
        constexpr real HALF = 0.5;
        waves[k] = {HALF * (z.re + opposite.re), HALF * (z.im - opposite.im)};
        if (has_second) waves[WAVES + k] = {HALF * (z.im + opposite.im), HALF * (opposite.re - z.re)};
    }
};

// A complex transform is PLAIN. A filter goes FORWARD into shared memory, and BACKWARD from it. A real transform goes
// FROM_REALS into shared memory, or TO_REALS.
enum Sweep { PLAIN, FORWARD, BACKWARD, FROM_REALS, TO_REALS };

// Joins transforms of SPAN points into those of SPAN * RADIX, and goes on to the stages of the LATER radices.
template <Sweep SWEEP, unsigned SPAN, int RADIX, int... LATER>
INLINE void stages(const Launch& launch, Complex* shared) {
    constexpr bool FIRST = SPAN == 1, LAST = sizeof...(LATER) == 0, IS_FORWARD = SWEEP == FORWARD || SWEEP == FROM_REALS;
    constexpr bool LOADS = FIRST && SWEEP != BACKWARD, STORES = LAST && !IS_FORWARD;
    constexpr unsigned BUTTERFLIES = LENGTH / RADIX;
    const unsigned line = STRIDE != 1 ? threadIdx.x % BATCH : threadIdx.x / BUTTERFLIES;
    const unsigned number = STRIDE != 1 ? threadIdx.x / BATCH : threadIdx.x % BUTTERFLIES;
    const unsigned in_span = number % SPAN, global_line = blockIdx.x * BATCH + line;
    const bool active = threadIdx.x < BATCH * BUTTERFLIES && global_line < launch.lines;
    const unsigned stride = STRIDE > 0 ? STRIDE : launch.stride;
    const long long first_index = (1ll * (global_line / stride) * LENGTH + number) * stride + global_line % stride;
    const long long spacing = 1ll * BUTTERFLIES * stride;
    const real sign = SWEEP == PLAIN ? launch.sign : IS_FORWARD ? 1 : -1;

    Complex x[RADIX];
    if (active) {
#pragma unroll
        for (int r = 0; r < RADIX; ++r) {
            if constexpr (LOADS) {
                if constexpr (SWEEP == FROM_REALS) x[r] = RowPair(launch, global_line).point(number + r * BUTTERFLIES);
                else if constexpr (SWEEP == TO_REALS) x[r] = RowPair(launch, global_line).wave(number + r * BUTTERFLIES);
                else x[r] = launch.values[first_index + r * spacing];
                x[r].im *= sign;
            } else {
                x[r] = shared[slot(line, number + r * BUTTERFLIES)];
                if (!FIRST && r > 0) x[r] = x[r] * launch.twiddles[r * SPAN + in_span];
            }
        }
        butterfly(x);
        if constexpr (LAST && SWEEP == FORWARD) {
#pragma unroll
            for (int r = 0; r < RADIX; ++r) {
                const real factor = __ldg(launch.factors + first_index + r * spacing);
                x[r] = {factor * x[r].re, -factor * x[r].im};
            }
        }
    }
    if constexpr (!LOADS && !STORES) __syncthreads();
    if (active) {
#pragma unroll
        for (int r = 0; r < RADIX; ++r) {
            const Complex result = {x[r].re, sign * x[r].im};
            if constexpr (!STORES) shared[slot(line, (number - in_span) * RADIX + in_span + r * SPAN)] = x[r];
            else if constexpr (SWEEP == TO_REALS) RowPair(launch, global_line).set_point(number + r * BUTTERFLIES, result);
            else launch.values[first_index + r * spacing] = result;
        }
    }
    if constexpr (!STORES) __syncthreads();
    if constexpr (!LAST) stages<SWEEP, SPAN * RADIX, LATER...>(launch, shared);
}

// Writes the half spectra of the batch's real rows, from the spectra of its lines in shared memory.
INLINE void separate_rows(const Launch& launch, const Complex* shared) {
    for (unsigned n = threadIdx.x; n < BATCH * WAVES; n += THREADS) {
        const unsigned line = n / WAVES, k = n % WAVES, global_line = blockIdx.x * BATCH + line;
        if (global_line >= launch.lines) return;
        RowPair(launch, global_line).set_waves(k, shared[slot(line, k)], shared[slot(line, k == 0 ? 0 : LENGTH - k)]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) kernel(const Launch launch) {
    extern __shared__ Complex batch[];
#if __CUDA_ARCH__ >= 900
    // A pass takes microseconds, so its launch overlaps the end of the kernel before it.
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
    if (launch.cancellation && *launch.cancellation <= launch.limit) return;
    if constexpr (IS_REAL) {
        if (launch.sign < 0) return stages<TO_REALS, 1, RADICES>(launch, batch);
        stages<FROM_REALS, 1, RADICES>(launch, batch);
        separate_rows(launch, batch);
    } else if (launch.factors) {
        stages<FORWARD, 1, RADICES>(launch, batch);
        stages<BACKWARD, 1, RADICES>(launch, batch);
    } else {
        stages<PLAIN, 1, RADICES>(launch, batch);
    }
}
