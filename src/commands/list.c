#include "commands/command.h"

extern const ts_command ts_info_command, ts_convert_command, ts_matmul_command;

const ts_command *const ts_commands[] = {
    &ts_matmul_command,
    &ts_convert_command,
    &ts_info_command,
    NULL,
};
