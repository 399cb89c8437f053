#include "commands/command.h"

extern const ts_command ts_matmul_command, ts_matvec_command, ts_add_command, ts_scale_command,
    ts_axpy_command, ts_reduce_command, ts_pi_command, ts_laplace_command, ts_nbody_command,
    ts_filter_command, ts_spiral_command, ts_align_command, ts_convert_command, ts_info_command,
    ts_probe_command;

const ts_command *const ts_commands[] = {
    &ts_matmul_command,  &ts_matvec_command, &ts_add_command,    &ts_scale_command,
    &ts_axpy_command,    &ts_reduce_command, &ts_pi_command,     &ts_laplace_command,
    &ts_nbody_command,   &ts_filter_command, &ts_spiral_command, &ts_align_command,
    &ts_convert_command, &ts_info_command,   &ts_probe_command,  NULL,
};
