#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/narrow.h"
#include "core/parse.h"
#include "core/text.h"
#include "data/describing.h"
#include "image/check.h"
#include "io/formats.h"
#include "runtime/comm.h"
#include "runtime/log.h"

/* Three axes may be those of a volume, whose last must not pass for channels. */
static ts_status require_plane(const ts_source *image, const char *given) {
    enum { MOST_USUAL_CHANNELS = 4 };
    const ts_shape *shape = &image->shape;
    const char *stated = image->reader ? image->reader->axes : "";
    const char *axes = given ? given : shape->axes == 3 && *stated ? stated : NULL;
    ts_text sizes = ts_text_shape(shape);
    if (given && (given[strspn(given, "tzyxc")] || strlen(given) != (size_t)shape->axes))
        return ts_fail(TS_BAD_INPUT, "--axes %s: %s is %s; give yx for HxW, or yxc for HxWxC",
                       given, image->text, sizes.text);
    if (axes && strcmp(axes, "yx") != 0 && strcmp(axes, "yxc") != 0)
        return ts_fail(TS_BAD_INPUT,
                       "%s has the axes %s, and filter takes one plane with its channels last: "
                       "--axes yx or yxc",
                       image->text, axes);
    if (shape->axes < 2 || shape->axes > 3 || ts_shape_elements(shape) == 0)
        return ts_fail(TS_BAD_INPUT, "%s is %s, but an image is HxW or HxWxC, and not empty",
                       image->text, sizes.text);
    if (!axes && shape->axes == 3 && shape->size[2] > MOST_USUAL_CHANNELS)
        return ts_fail(TS_BAD_INPUT,
                       "%s is %s, which may be a volume, and filter takes one plane; give --axes "
                       "yxc if its last axis holds channels",
                       image->text, sizes.text);
    return TS_OK;
}

/* Smoothing leaves the quantity as it is, and any other kernel makes another of it. */
static ts_description *describe_result(const ts_source *image, const ts_filter_options *given,
                                       bool makes_gray) {
    ts_description *description = ts_description_copy(image->array->description);
    bool only_smooths = !makes_gray && !given->abs;
    for (int k = 0; k < TS_MAX_KERNELS && (given->kernel[k].name || given->kernel[k].weights);
         k++) {
        const char *name = given->kernel[k].name;
        only_smooths &= name && (ts_text_starts(name, "gaussian:") || ts_text_starts(name, "box:"));
    }
    if (!only_smooths)
        ts_description_set_quantity(description, NULL);
    if (makes_gray)
        ts_description_move_axes(description, (int[TS_MAX_AXES]){0, 1, -1, -1, -1, -1, -1, -1});
    return description;
}

static ts_status describe_image(ts_run *run, const ts_filter_options *given,
                                ts_image_filter *filter, ts_shape *result) {
    ts_source *image = run->sources;
    const ts_shape *shape = &image->shape;
    if (require_plane(image, given->axes))
        return TS_BAD_INPUT;
    /* i64 is filtered in f64, and loading it so shows whether that rounds it. */
    *filter = (ts_image_filter){.image = image,
                                .image_dtype = image->dtype == TS_I64 ? TS_F64 : image->dtype,
                                .border = given->border,
                                .takes_magnitude = given->abs,
                                .has_alpha = image->reader && image->reader->has_alpha,
                                .channels = shape->axes > 2 ? shape->size[2] : 1};
    int64_t colours = filter->channels - filter->has_alpha;
    if (given->gray && colours != 1 && colours != 3)
        return ts_fail(TS_BAD_INPUT, "--gray takes red, green and blue, but %s is %s%s",
                       image->text, ts_text_shape(shape).text,
                       filter->has_alpha ? " with alpha" : "");
    filter->makes_gray = given->gray && colours == 3;
    filter->plane_count = filter->makes_gray ? 1 : colours;
    *result = *shape;
    if (filter->makes_gray) /* HxW, or with alpha HxWx2 */
        *result = (ts_shape){2 + filter->has_alpha, {shape->size[0], shape->size[1], 2}};
    run->target.has_alpha = filter->has_alpha;
    run->description = describe_result(image, given, filter->makes_gray);
    return TS_OK;
}

static ts_status read_weights(ts_source *operand, bool correlates, ts_kernel *kernel) {
    ts_status status = ts_source_read_whole(operand, kernel->weights);
    return status ? status : ts_kernel_finish(operand->text, correlates, kernel);
}

static ts_status open_kernel(ts_run *run, const ts_filter_options *given, int index,
                             ts_kernel *kernel) {
    const char *name = given->kernel[index].name;
    const ts_array *weights = given->kernel[index].weights;
    if (name && weights)
        return ts_fail(TS_BAD_INPUT, "--kernel %s: give a name or weights, not both", name);
    if (name && ts_kernel_is_named(name))
        return ts_kernel_named(name, given->correlate, kernel);
    ts_source *operand;
    ts_status status = name ? ts_run_open_source(run, name, given->reading, &operand)
                            : ts_run_add_source(run, "KERNEL", weights, &operand);
    if (status && name && !strpbrk(name, "./")) /* more likely a misspelt name than a file */
        return ts_fail(status,
                       "--kernel %s; or give laplacian, sobel, sharpen, box:N or gaussian:SIGMA",
                       ts_last_error());
    if (!status)
        status = ts_kernel_for_operand(operand->text, &operand->shape, kernel);
    return status ? status : read_weights(operand, given->correlate, kernel);
}

static int count_kernels(const ts_filter_options *given) {
    int count = 0;
    while (count < TS_MAX_KERNELS && (given->kernel[count].name || given->kernel[count].weights))
        count++;
    return count;
}

/* Whether every image of that integer type has a result that rounds to one of its values. */
static bool stays_in_range(const ts_image_filter *filter, ts_dtype dtype) {
    double lowest = (double)ts_integer_least(dtype), highest = (double)ts_integer_most(dtype);
    double least = lowest, most = highest;
    for (int k = 0; k < filter->kernel_count; k++)
        ts_kernel_respond(&filter->kernels[k], &least, &most);
    if (filter->takes_magnitude) {
        most = fmax(most, -least);
        least = 0;
    }
    double slack = 0.49 + 1e-12 * highest; /* weights add up to 1 only to within their rounding */
    return least >= lowest - slack && most <= highest + slack;
}

/* The image's own, unless that would saturate and the output can hold reals. */
static ts_status choose_dtype(const ts_run *run, ts_image_filter *filter) {
    const ts_format *format = NULL;
    ts_status status = run->target.name ? ts_format_for_output(run->target.name, &format) : TS_OK;
    ts_dtype dtype = filter->image->dtype;
    if (!ts_dtype_is_float(dtype) && !(format && format->holds_only_integers) &&
        !stays_in_range(filter, dtype))
        dtype = ts_dtype_size(dtype) > 2 ? TS_F64 : TS_F32;
    filter->dtype = ts_run_dtype(run, dtype);
    filter->image->becomes_integers = !ts_dtype_is_float(filter->dtype);
    return status;
}

static void report_clipping(ts_run *run, const ts_image_filter *filter, int64_t clipped) {
    double share = (double)clipped / (run->record.work * (double)filter->plane_count);
    json_object_set_new(run->record.result, "clipped", json_real(share));
    if (!ts_dtype_is_float(filter->dtype))
        run->record.outcome = ts_sprintf(
            "%.3g%% of the %s were clipped by the filter to the range of %s%s", 100 * share,
            filter->plane_count > 1 ? "pixels' values" : "pixels", ts_dtype_name(filter->dtype),
            clipped ? "; to keep their values, give --dtype f32 and an output format that holds f32"
                    : "");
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

static ts_status apply(ts_run *run, ts_image_filter *filter) {
    ts_chain *chain = ts_calloc(1, sizeof *chain);
    ts_tiles tiles;
    ts_filter_check check = {.run = run, .filter = filter};
    int64_t clipped = 0;
    ts_status status = ts_comm_agree(ts_chain_open(chain, filter, &run->engine, &tiles));
    tiles.result = run->record.shape;
    if (!status && run->options.check) {
        warn_of_large_check(run->engine.device, filter);
        tiles.check = (ts_observer){ts_filter_check_slab, &check};
    }
    run->record.unit = "Gpixel/s";
    run->record.work = (double)(run->record.shape.size[0] * run->record.shape.size[1]);
    if (!status)
        status = ts_tiles_run(&run->engine, &tiles, &clipped);
    report_clipping(run, filter, clipped);
    free(chain);
    return status;
}

static ts_status run_filter(ts_run *run, const void *arguments) {
    const ts_filter_options *given = arguments;
    if (count_kernels(given) == 0)
        return ts_fail(TS_BAD_INPUT, "filter needs a --kernel");
    if (ts_count_validate("--border", given->border, 0, TS_BORDER_CONSTANT))
        return TS_BAD_INPUT;
    ts_image_filter filter = {0};
    ts_shape result;
    ts_status status = describe_image(run, given, &filter, &result);
    filter.kernel_count = count_kernels(given);
    for (int k = 0; !status && k < filter.kernel_count; k++)
        status = open_kernel(run, given, k, &filter.kernels[k]);
    if (!status)
        status = choose_dtype(run, &filter);
    if (!status)
        status = ts_run_begin(run, &result, filter.dtype);
    if (!status)
        status = apply(run, &filter);
    for (int k = 0; k < filter.kernel_count; k++)
        free(filter.kernels[k].weights);
    return status;
}

ts_filter_options ts_filter_defaults(void) {
    return (ts_filter_options){.common = ts_defaults()};
}

ts_status ts_filter(ts_context *context, const ts_array *image, const ts_filter_options *options,
                    ts_array *result) {
    ts_filter_options given = options ? *options : ts_filter_defaults();
    return ts_run_operation(context, &(ts_operation){"filter", run_filter, &given, &given.common,
                                                     result, .operands = {{"IMAGE", image}}});
}
