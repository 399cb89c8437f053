/* Interprets a program. A thread keeps the accumulator of ROWS packets in registers, so a step is
 * decoded once for 64 bytes. The packets lie a pitch apart. Where it can, that is a multiple of the
 * period of the broadcast operands, which a thread then reads only once. */
#include <numeric>

#include "cuda/arrays/evaluate.cuh"

enum { ROWS = 4 };

/* Divides by multiplying with the reciprocal. */
struct divisor {
    uint64_t value, reciprocal;
};

static divisor divisor_of(int64_t value) {
    return {(uint64_t)value, UINT64_MAX / (uint64_t)value};
}

static __device__ __forceinline__ uint64_t divide(uint64_t number, const divisor &by,
                                                  uint64_t *rest) {
    uint64_t quotient = __umul64hi(number, by.reciprocal);
    *rest = number - quotient * by.value;
    bool is_short = *rest >= by.value;
    *rest -= is_short ? by.value : 0;
    return quotient + is_short;
}

/* How the elements of one packet of the result lie in an operand. */
enum packing : uint8_t { DENSE, NEIGHBOURS, ONE_FOR_ALL, SCATTERED };

struct operand {
    const void *data;
    packing lies;
    bool repeats; /* in all of a thread's packets */
    int group_count;
    struct {
        divisor skipped, size; /* of the broadcast axes after the group, and of the group */
    } groups[TS_MAX_AXES / 2];
};

struct task {
    ts_program program;
    operand arrays[TS_MAX_VARIABLES];
    int64_t count;
    divisor pitch; /* in packets */
    void *to;
    bool gives_bytes;
};
static_assert(sizeof(task) <= 4096);

static __device__ __forceinline__ int64_t offset_in(const operand &array, uint64_t index) {
    uint64_t offset = 0, stride = 1, within;
#pragma unroll 1
    for (int g = 0; g < array.group_count; g++) {
        if (array.groups[g].skipped.value > 1)
            index = divide(index, array.groups[g].skipped, &within);
        index = divide(index, array.groups[g].size, &within);
        offset += within * stride;
        stride *= array.groups[g].size.value;
    }
    return (int64_t)offset;
}

/* Elements past the end are copies of the last. */
template <typename Real>
static __device__ __noinline__ ts_packet<Real> gather(const operand &array, int64_t first,
                                                      int64_t count) {
    ts_packet<Real> packet;
    const Real *data = (const Real *)array.data;
    if (array.group_count > 0 && first + packet.WIDTH <= count) {
        /* Most packets lie within one run of equal or of neighbouring elements. */
        int step = array.groups[0].skipped.value == 1;
        const divisor &run = step ? array.groups[0].size : array.groups[0].skipped;
        uint64_t within;
        divide(first, run, &within);
        if (within + packet.WIDTH <= run.value) {
            data += offset_in(array, first);
#pragma unroll
            for (int i = 0; i < packet.WIDTH; i++)
                packet.at[i] = data[i * step];
            return packet;
        }
    }
#pragma unroll
    for (int i = 0; i < packet.WIDTH; i++)
        packet.at[i] = data[offset_in(array, ts_min(first + i, count - 1))];
    return packet;
}

template <typename Real> struct values {
    static constexpr int WIDTH = ts_packet<Real>::WIDTH;
    ts_packet<Real> rows[ROWS];
};

#define FOR_ROWS _Pragma("unroll") for (int row = 0; row < ROWS; row++)
#define FOR_ELEMENTS FOR_ROWS _Pragma("unroll") for (int i = 0; i < values<Real>::WIDTH; i++)

template <typename Real>
static __device__ __forceinline__ void load(values<Real> &to, const operand &array, int64_t first,
                                            int64_t pitch, int64_t count) {
    using Packet = ts_packet<Real>;
    const Real *data = (const Real *)array.data;
    bool is_inside = first + (ROWS - 1) * pitch + Packet::WIDTH <= count;
    if (array.lies == DENSE && is_inside) {
        FOR_ROWS to.rows[row] = *(const Packet *)(data + first + row * pitch);
        return;
    }
    FOR_ROWS {
        int64_t index = first + row * pitch;
        if (row > 0 && (array.repeats || index >= count)) {
            to.rows[row] = to.rows[0];
        } else if (array.lies == SCATTERED || index + Packet::WIDTH > count) {
            to.rows[row] = gather<Real>(array, index, count);
        } else if (array.lies == ONE_FOR_ALL) {
            Real value = data[offset_in(array, index)];
#pragma unroll
            for (int i = 0; i < Packet::WIDTH; i++)
                to.rows[row].at[i] = value;
        } else {
            to.rows[row] = *(const Packet *)(data + offset_in(array, index));
        }
    }
}

template <typename Element, typename Real>
static __device__ __forceinline__ void store(Element *to, const values<Real> &from, int64_t first,
                                             int64_t pitch, int64_t count) {
    using Packet = ts_packet<Element, values<Real>::WIDTH>;
    FOR_ROWS {
        int64_t index = first + row * pitch;
        Packet packet;
#pragma unroll
        for (int i = 0; i < Packet::WIDTH; i++)
            packet.at[i] = (Element)from.rows[row].at[i];
        if (index + Packet::WIDTH <= count) {
            *(Packet *)(to + index) = packet;
            continue;
        }
#pragma unroll
        for (int i = 0; i < Packet::WIDTH - 1; i++)
            if (index + i < count)
                to[index + i] = packet.at[i];
    }
}

#define APPLY_TO_PACKET(name, operands, value)                                                     \
    case TS_OP_##name:                                                                             \
        _Pragma("unroll") for (int i = 0; i < left.WIDTH; i++) {                                   \
            [[maybe_unused]] Real a = left.at[i], b = right.at[i];                                 \
            left.at[i] = (Real)(value);                                                            \
        }                                                                                          \
        break;

/* A call, so that the code has each of these for one packet only. */
template <typename Real>
static __device__ __noinline__ ts_packet<Real> apply_long(int op, ts_packet<Real> left,
                                                          ts_packet<Real> right) {
    switch (op) {
        TS_LONG_OPERATORS(APPLY_TO_PACKET)
        TS_LIBRARY_OPERATORS(APPLY_TO_PACKET)
    }
    return left;
}

#define APPLY(name, operands, value)                                                               \
    case TS_OP_##name:                                                                             \
        FOR_ELEMENTS {                                                                             \
            [[maybe_unused]] Real a = own.rows[row].at[i], b = other.rows[row].at[i];              \
            own.rows[row].at[i] = (Real)(value);                                                   \
        }                                                                                          \
        break;

/* Without the long operators it needs fewer registers. */
template <typename Real, bool has_long>
static __global__ void __launch_bounds__(TS_CUDA_BLOCK, has_long ? 2 : 4)
    evaluate(const __grid_constant__ task work) {
    constexpr int WIDTH = values<Real>::WIDTH;
    uint64_t column, band = divide(ts_cuda_thread(), work.pitch, &column);
    int64_t pitch = (int64_t)work.pitch.value * WIDTH, first = band * ROWS * pitch + column * WIDTH;
    if (first >= work.count)
        return;
    values<Real> own = {}, slots[TS_MOST_SLOTS];
    unsigned condition = 0;
#pragma unroll 1
    for (int s = 0; s < work.program.step_count; s++) {
        ts_step step = work.program.steps[s];
        if (step.op == TS_OP_SAVE) {
            slots[step.index] = own;
            continue;
        }
        values<Real> other;
        if (step.from == TS_FROM_ARRAY) {
            load(other, work.arrays[step.index], first, pitch, work.count);
        } else if (step.from == TS_FROM_SLOT) {
            other = slots[step.index];
        } else {
            Real constant = (Real)work.program.constants[step.index];
            FOR_ELEMENTS other.rows[row].at[i] = constant;
        }
        if (step.is_reversed) {
            values<Real> kept = own;
            own = other;
            other = kept;
        }
        switch (step.op) {
        case TS_OP_WHERE:
            condition = 0;
            FOR_ELEMENTS condition |= (own.rows[row].at[i] != 0) << (row * WIDTH + i);
            [[fallthrough]];
        case TS_OP_LOAD: own = other; break;
        case TS_OP_ELSE:
            FOR_ELEMENTS if (!(condition >> (row * WIDTH + i) & 1)) own.rows[row].at[i] =
                other.rows[row].at[i];
            break;
            TS_SHORT_OPERATORS(APPLY)
        default:
            if constexpr (has_long)
                FOR_ROWS own.rows[row] = apply_long(step.op, own.rows[row], other.rows[row]);
        }
    }
    if (work.gives_bytes)
        store((uint8_t *)work.to, own, first, pitch, work.count);
    else
        store((Real *)work.to, own, first, pitch, work.count);
}

/* In elements. It is long enough for a block to read whole lines of the cache, and so short that
 * the last band, which may be partly empty, is one of several. */
static int64_t choose_pitch(const ts_evaluation *evaluation, int width) {
    int64_t pitch = width, most = evaluation->count / (2 * ROWS);
    for (int a = 0; a < evaluation->array_count; a++) {
        int64_t period = ts_broadcast_period(&evaluation->arrays[a]),
                more = period / std::gcd(period, pitch);
        pitch *= more <= most / pitch ? more : 1;
    }
    return ts_round_up(TS_CUDA_BLOCK * width, pitch);
}

static operand describe(const ts_broadcast *array, int64_t count, int64_t pitch, int width) {
    operand made = {
        array->data, ONE_FOR_ALL, pitch % ts_broadcast_period(array) == 0, array->group_count, {}};
    for (int64_t g = 0, covered = 1; g < array->group_count; g++) {
        made.groups[g] = {divisor_of(array->groups[g].below / covered),
                          divisor_of(array->groups[g].size)};
        covered = array->groups[g].below * array->groups[g].size;
    }
    if (array->group_count > 0) {
        int64_t below = array->groups[0].below, size = array->groups[0].size;
        made.lies = size == count ? DENSE
                    : below == 1  ? (size % width == 0 ? NEIGHBOURS : SCATTERED)
                                  : (below % width == 0 ? ONE_FOR_ALL : SCATTERED);
    }
    return made;
}

template <typename Real> static void launch(ts_queue *queue, const ts_evaluation *evaluation) {
    const int width = values<Real>::WIDTH;
    int64_t count = evaluation->count, pitch = choose_pitch(evaluation, width);
    task work = {*evaluation->program,
                 {},
                 count,
                 divisor_of(pitch / width),
                 evaluation->to,
                 evaluation->result_dtype == TS_U8};
    for (int a = 0; a < evaluation->array_count; a++)
        work.arrays[a] = describe(&evaluation->arrays[a], count, pitch, width);
    bool has_long = false;
    for (int s = 0; s < work.program.step_count; s++)
        has_long |= work.program.steps[s].op >= TS_OP_FIRST_LONG;
    ts_cuda_launch_each(has_long ? evaluate<Real, true> : evaluate<Real, false>,
                        ts_ceil_div(count, ROWS * pitch) * (pitch / width), queue,
                        "starting an expression", work);
}

void ts_cuda_evaluate(ts_queue *queue, const ts_evaluation *evaluation) {
    if (evaluation->count > 0)
        (ts_real_is_single(evaluation->dtype) ? launch<float> : launch<double>)(queue, evaluation);
}
