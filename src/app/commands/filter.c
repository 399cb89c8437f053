#include "app/command.h"

typedef struct {
    ts_filter_options library;
    ts_words kernels;
} filter_options;

#define FIELD(name) offsetof(filter_options, library.name)

static const ts_option options[] = {
    {.name = "kernel",
     .kind = TS_OPTION_WORDS,
     .offset = offsetof(filter_options, kernels),
     .argument = "K",
     .required = true,
     .help = "The filter: laplacian, sobel, sharpen, box:N, gaussian:SIGMA, log:SIGMA, "
             "dog:SIGMA1:SIGMA2, median:N, min:N, max:N, canny:SIGMA:LOW:HIGH, or an operand that "
             "holds the weights. N and SIGMA may be given for each axis, as in gaussian:1x2x2. "
             "Repeat the option to apply several filters in order"},
    {.name = "axes",
     .kind = TS_OPTION_TEXT,
     .offset = FIELD(axes),
     .argument = "AXES",
     .help = "A letter for each of the image's axes, as in yx, yxc, zyx or tzcyx. z, y and x are "
             "filtered (default: the axes that the file states; otherwise yx, or yxc if a third "
             "axis has at most 4 channels)"},
    {.name = "border",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(border),
     .argument = "nearest|reflect|mirror|wrap|constant",
     .initial = "nearest",
     .help = "How to extend the image past its edges, like mode in scipy.ndimage; constant fills "
             "with 0"},
    {.name = "correlate",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(correlate),
     .help = "Correlate instead of convolving, that is, do not flip the kernels"},
    {.name = "gray",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(gray),
     .help = "Before filtering, convert to grey as 0.299 R + 0.587 G + 0.114 B"},
    {.name = "abs",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(abs),
     .help = "Take the absolute value of the result"},
    {.name = "method",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(method),
     .argument = "auto|direct",
     .initial = "auto",
     .help = "auto takes Fourier transforms for a large kernel from an operand; direct always adds "
             "up its products"},
    {0},
};

static ts_status run_filter(const ts_request *request) {
    filter_options *given = request->options;
    given->library.common = request->common;
    given->library.reading = request->reading;
    for (int k = 0; k < given->kernels.count; k++)
        given->library.kernel[k].name = given->kernels.items[k];
    return ts_filter(request->context, request->arrays[0], &given->library, request->result);
}

const ts_command ts_filter_command = {
    .name = "filter",
    .operands = "IMAGE",
    .operand_count = 1,
    .summary = "Filter an image or a volume of any size, or find its edges",
    .example = "mpirun -np 2 tessera filter gen:uniform,shape=2000x3000,dtype=u8,high=255 "
               "--kernel gaussian:2 --kernel sobel --check -o edges.h5",
    .options = options,
    .options_size = sizeof(filter_options),
    .checkpoints = true,
    .run = run_filter,
};
