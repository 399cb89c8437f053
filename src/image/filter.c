#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/narrow.h"
#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "image/check.h"
#include "image/edges.h"
#include "image/named.h"
#include "io/formats.h"
#include "runtime/comm.h"
#include "runtime/log.h"

static int count_kernels(const ts_filter_options *given) {
    int count = 0;
    while (count < TS_MAX_KERNELS && (given->kernel[count].name || given->kernel[count].weights))
        count++;
    return count;
}

/* An array in memory states its axes only in its description, which rank 0 has. */
static ts_status choose_axes(const ts_source *image, const char *given, ts_image_axes *axes) {
    char stated[TS_MAX_AXES + 1] = "";
    const ts_description *description = image->array->description;
    for (int axis = 0; description && axis < image->shape.axes; axis++) {
        const char *name = description->axes[axis].name;
        stated[axis] = (char)(name && strlen(name) == 1 ? *name : 0);
    }
    if (ts_source_is_in_memory(image))
        ts_comm_broadcast(stated, sizeof stated);
    else
        snprintf(stated, sizeof stated, "%s", image->reader ? image->reader->axes : "");
    return ts_image_axes_choose(image->text, &image->shape, given, stated, axes);
}

static ts_status take_image(const ts_source *image, const ts_filter_options *given,
                            ts_image_filter *filter) {
    /* i64 is filtered in f64, and loading it so shows whether that rounds it. */
    filter->image_dtype = image->dtype == TS_I64 ? TS_F64 : image->dtype;
    filter->shape = image->shape;
    if (choose_axes(image, given->axes, &filter->axes))
        return TS_BAD_INPUT;
    filter->has_alpha = image->reader && image->reader->has_alpha &&
                        filter->axes.channel == ts_reader_channel_axis(image->reader);
    int64_t colours = ts_filter_colours(filter);
    if (given->gray && colours != 1 && colours != 3)
        return ts_fail(TS_BAD_INPUT, "--gray takes red, green and blue, but %s is %s%s",
                       image->text, ts_text_shape(&image->shape).text,
                       filter->has_alpha ? " with alpha" : "");
    filter->makes_gray = given->gray && colours == 3;
    return TS_OK;
}

static ts_shape shape_of_result(const ts_image_filter *filter) {
    ts_box box = ts_box_whole(&filter->shape);
    if (ts_filter_drops_channels(filter))
        box = ts_box_without_axis(&box, filter->axes.channel);
    else if (filter->axes.channel >= 0)
        box.range[filter->axes.channel].count = ts_filter_result_channels(filter);
    return ts_box_shape(&box);
}

/* An axis keeps its own name, unless that says t or c and it was filtered. */
static void name_axes(const char *letters, ts_description *description) {
    for (int axis = 0; letters[axis]; axis++) {
        char letter[] = {letters[axis], 0}, **name = &description->axes[axis].name;
        bool is_misnamed = *name && ts_choice_position(*name, "t|c") >= 0 && strchr("zyx", *letter);
        if ((!*name || is_misnamed) && ts_description_axis(description, letter) < 0) {
            free(*name);
            *name = ts_sprintf("%s", letter);
        }
    }
}

/* Smoothing leaves the quantity as it is, and any other kernel makes another of it. The axes of
 * anything but a plain picture are named, so that the next command knows them. */
static ts_description *describe_result(const ts_source *image, const ts_filter_options *given,
                                       const ts_image_filter *filter) {
    ts_description *description = ts_description_copy(image->array->description);
    const char *letters = filter->axes.letters;
    bool is_picture = !given->axes && ts_text_starts("yxc", letters) &&
                      ts_filter_image_channels(filter) <= TS_MOST_USUAL_CHANNELS;
    if (ts_comm_rank() == 0 && !is_picture) {
        description = description ? description : ts_description_create();
        name_axes(letters, description);
    }
    bool only_smooths = !filter->makes_gray && !given->abs;
    for (int k = 0; k < filter->kernel_count; k++)
        only_smooths &= given->kernel[k].name && ts_kernel_only_smooths(given->kernel[k].name);
    if (!only_smooths)
        ts_description_set_quantity(description, NULL);
    int to[TS_MAX_AXES], channel = filter->axes.channel;
    for (int axis = 0; axis < TS_MAX_AXES; axis++)
        to[axis] =
            axis == channel ? -1 : axis - (axis > channel && ts_filter_drops_channels(filter));
    if (ts_filter_result_channels(filter) != ts_filter_image_channels(filter))
        ts_description_move_axes(description, to);
    return description;
}

static ts_status read_weights(ts_source *operand, bool correlates, ts_kernel *kernel) {
    ts_status status = ts_source_read_whole(operand, kernel->terms->weights);
    return status ? status : ts_kernel_finish(operand->text, correlates, kernel);
}

static ts_status open_kernel(ts_run *run, const ts_filter_options *given, int index, int axes,
                             ts_kernel *kernel) {
    const char *name = given->kernel[index].name;
    const ts_array *weights = given->kernel[index].weights;
    if (name && weights)
        return ts_fail(TS_BAD_INPUT, "--kernel %s: give a name or weights, not both", name);
    if (name && ts_kernel_is_named(name))
        return ts_kernel_named(name, axes, given->correlate, kernel);
    ts_source *operand;
    ts_status status = name ? ts_run_open_source(run, name, given->reading, &operand)
                            : ts_run_add_source(run, "KERNEL", weights, &operand);
    if (status && name && !strpbrk(name, "./")) /* more likely a misspelt name than a file */
        return ts_fail(status, "--kernel %s; or give " TS_NAMED_KERNELS, ts_last_error());
    if (!status)
        status = ts_kernel_for_operand(operand->text, &operand->shape, axes, kernel);
    return status ? status : read_weights(operand, given->correlate, kernel);
}

static ts_status open_kernels(ts_run *run, const ts_filter_options *given,
                              ts_image_filter *filter) {
    ts_status status = TS_OK;
    int cannies = 0;
    for (int k = 0; !status && k < filter->kernel_count; k++) {
        status =
            open_kernel(run, given, k, ts_image_filtered_count(&filter->axes), &filter->kernels[k]);
        cannies += filter->kernels[k].kind == TS_KERNEL_CANNY;
    }
    filter->keeps_alpha = filter->has_alpha && cannies == 0;
    return !status && cannies > 1 ? ts_fail(TS_BAD_INPUT, "only one --kernel may be canny")
                                  : status;
}

/* Whether every image of that integer type has a result that rounds to one of its values. */
static bool stays_in_range(const ts_image_filter *filter, ts_dtype dtype) {
    double lowest = (double)ts_integer_least(dtype), highest = (double)ts_integer_most(dtype);
    double least = lowest, most = highest;
    for (int k = ts_filter_canny(filter) + 1; k < filter->kernel_count; k++)
        ts_kernel_respond(&filter->kernels[k], &least, &most);
    if (filter->takes_magnitude) {
        most = fmax(most, -least);
        least = 0;
    }
    double slack = 0.49 + 1e-12 * highest; /* weights add up to 1 only to within their rounding */
    return least >= lowest - slack && most <= highest + slack;
}

/* The image's own, or after canny u8, unless that would saturate and the output can hold reals. */
static ts_status choose_dtype(ts_run *run, ts_image_filter *filter) {
    const ts_format *format = NULL;
    ts_status status = run->target.name ? ts_format_for_output(run->target.name, &format) : TS_OK;
    bool has_canny = ts_filter_canny(filter) >= 0;
    ts_dtype dtype = has_canny ? TS_U8 : run->sources->dtype;
    if (!ts_dtype_is_float(dtype) && !(format && format->holds_only_integers) &&
        !stays_in_range(filter, dtype))
        dtype = ts_dtype_size(dtype) > 2 ? TS_F64 : TS_F32;
    filter->dtype = ts_run_dtype(run, dtype);
    run->sources->becomes_integers = !ts_dtype_is_float(filter->dtype) && !has_canny;
    return status;
}

static void report_clipping(ts_run *run, const ts_image_filter *filter, int64_t clipped,
                            int64_t computed) {
    double colours = (double)ts_filter_colours(filter) / (double)ts_filter_result_channels(filter);
    double share = fmin((double)clipped / ((double)computed * colours), 1);
    json_object_set_new(run->record.result, "clipped", json_real(share));
    if (!ts_dtype_is_float(filter->dtype) && ts_filter_canny(filter) + 1 < filter->kernel_count)
        run->record.outcome = ts_sprintf(
            "%.3g%% of the %s were clipped by the filter to the range of %s%s", 100 * share,
            ts_filter_colours(filter) > 1 ? "pixels' values" : "pixels",
            ts_dtype_name(filter->dtype),
            clipped ? "; to keep their values, give --dtype f32 and an output format that holds f32"
                    : "");
}

static void report_method(ts_run *run, const ts_image_filter *filter) {
    bool is_transformed = false, is_double = false;
    for (const ts_kernel *kernel = filter->kernels; kernel < filter->kernels + filter->kernel_count;
         kernel++) {
        is_transformed |= kernel->method.is_transformed;
        is_double |= kernel->method.working == TS_F64;
    }
    json_object_update_new(run->record.result,
                           json_pack("{s:s, s:s, s:s}", "axes", filter->axes.letters, "method",
                                     is_transformed ? "fourier" : "direct", "arithmetic",
                                     is_transformed || is_double ? "f64" : "f32"));
}

/* On the CPU the tiles may take all of the host's budget but the check's share. */
static void warn_of_large_check(const ts_device *device, const ts_image_filter *filter) {
    const ts_budget *budget = &device->budget;
    int64_t bytes = ts_filter_check_bytes(filter, budget->slab);
    if (bytes > budget->check + (device->backend->is_host ? 0 : budget->host))
        ts_log_warning(
            "--check needs %s for a patch of the image and its halo, which may exceed the memory "
            "of a rank; give a larger --memory, such as %" PRId64 "M",
            ts_text_bytes(bytes).text,
            ts_ceil_div(TS_CHECK_SHARE * ts_filter_check_bytes(filter, INT64_MAX), 1 << 20));
}

static ts_status run_chain(ts_run *run, const ts_image_filter *filter, const ts_tiles *given,
                           int64_t *clipped) {
    ts_chain chain;
    ts_tiles tiles;
    ts_status status = ts_comm_agree(ts_chain_open(&chain, filter, run->engine.device, &tiles));
    tiles.problem.budget = run->engine.device->budget;
    tiles.source = given->source;
    tiles.check = given->check;
    tiles.checked = given->checked;
    tiles.resumption = given->resumption;
    if (!status)
        status = ts_tiles_run(&run->engine, &tiles, clipped);
    ts_chain_close(&chain);
    return status;
}

static ts_status apply(ts_run *run, const ts_image_filter *filter) {
    ts_filter_check check = {.run = run, .filter = filter};
    ts_filter_resumption resumption = {0};
    ts_tiles given = {.source = run->sources};
    int64_t clipped = 0, values = ts_shape_elements(&run->record.shape);
    if (run->options.check) {
        warn_of_large_check(run->engine.device, filter);
        given.check = (ts_observer){ts_filter_check_slab, &check};
        given.checked = filter;
    }
    if (run->checkpoint.path) {
        given.resumption = &resumption;
        ts_filter_resumption_init(&resumption, run, filter, &given.check);
    }
    run->record.unit = "Gpixel/s";
    run->record.work = (double)values / (double)ts_filter_result_channels(filter);
    ts_status status =
        (ts_filter_canny(filter) < 0 ? run_chain : ts_edges_run)(run, filter, &given, &clipped);
    if (!status && given.resumption)
        values = resumption.computed + ts_comm_total(resumption.own_computed);
    report_clipping(run, filter, resumption.clipped + clipped, values);
    report_method(run, filter);
    run->engine.loader.observer = run->engine.drain.observer = (ts_observer){0};
    ts_filter_resumption_free(&resumption);
    return status;
}

static ts_status run_filter(ts_run *run, const void *arguments) {
    const ts_filter_options *given = arguments;
    if (count_kernels(given) == 0)
        return ts_fail(TS_BAD_INPUT, "filter needs a --kernel");
    if (ts_count_validate("--border", given->border, 0, TS_BORDER_CONSTANT) ||
        ts_count_validate("--method", given->method, 0, TS_FILTER_DIRECT))
        return TS_BAD_INPUT;
    ts_kernel kernels[TS_MAX_KERNELS] = {0};
    ts_image_filter filter = {.border = given->border,
                              .takes_magnitude = given->abs,
                              .is_direct = given->method == TS_FILTER_DIRECT,
                              .kernel_count = count_kernels(given),
                              .kernels = kernels};
    ts_status status = take_image(run->sources, given, &filter);
    if (!status)
        status = open_kernels(run, given, &filter);
    if (!status)
        status = choose_dtype(run, &filter);
    if (!status) {
        ts_shape result = shape_of_result(&filter);
        run->target.has_alpha = filter.keeps_alpha && filter.axes.channel == result.axes - 1;
        run->description = describe_result(run->sources, given, &filter);
        status = ts_filter_open_journal(run, &result);
        status = status ? status : ts_run_begin(run, &result, filter.dtype);
    }
    if (!status)
        status = apply(run, &filter);
    for (int k = 0; k < filter.kernel_count; k++)
        ts_kernel_free(&kernels[k]);
    return status;
}

ts_filter_options ts_filter_defaults(void) {
    return (ts_filter_options){.common = ts_defaults()};
}

ts_status ts_filter(ts_context *context, const ts_array *image, const ts_filter_options *options,
                    ts_array *result) {
    ts_filter_options given = options ? *options : ts_filter_defaults();
    return ts_run_operation(context, &(ts_operation){"filter", run_filter, &given, &given.common,
                                                     result, .operands = {{"IMAGE", image}},
                                                     .takes_checkpoint = true});
}
