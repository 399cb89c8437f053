/* add, scale and axpy. */
#include "app/command.h"

static ts_status run_add(const ts_request *request) {
    return ts_add(request->context, request->arrays[0], request->arrays[1], &request->common,
                  request->result);
}

static ts_status run_scale(const ts_request *request) {
    return ts_scale(request->context, request->arrays[0], *(ts_complex *)request->options,
                    &request->common, request->result);
}

static ts_status run_axpy(const ts_request *request) {
    return ts_axpy(request->context, request->arrays[0], request->arrays[1],
                   *(ts_complex *)request->options, &request->common, request->result);
}

const ts_command ts_add_command = {
    .name = "add",
    .operands = "A B",
    .operand_count = 2,
    .summary = "Add two arrays of the same shape",
    .example = "tessera add gen:indexsum,shape=2x3 gen:constant,shape=2x3,value=10 -o sum.csv",
    .run = run_add,
};

const ts_command ts_scale_command = {
    .name = "scale",
    .operands = "A",
    .operand_count = 1,
    .summary = "Multiply an array by a number",
    .example = "tessera scale gen:indexsum,shape=2x3 --by 0.5 -o half.npy",
    .options = (const ts_option[]){{.name = "by",
                                    .kind = TS_OPTION_COMPLEX,
                                    .offset = 0,
                                    .argument = "S",
                                    .required = true,
                                    .help = "The number to multiply A by, such as 2.5 or 1-2j"},
                                   {0}},
    .options_size = sizeof(ts_complex),
    .run = run_scale,
};

const ts_command ts_axpy_command = {
    .name = "axpy",
    .operands = "X Y",
    .operand_count = 2,
    .summary = "Add a multiple of X to Y",
    .example = "tessera axpy gen:indexsum,shape=2x3 gen:identity,shape=2x3 --alpha -2",
    .options = (const ts_option[]){{.name = "alpha",
                                    .kind = TS_OPTION_COMPLEX,
                                    .offset = 0,
                                    .argument = "S",
                                    .required = true,
                                    .help = "The number to multiply X by, such as 2.5 or 1-2j"},
                                   {0}},
    .options_size = sizeof(ts_complex),
    .run = run_axpy,
};
