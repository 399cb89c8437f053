/* The one list of commands, in the order of the help. A command NAME defines ts_NAME_command. */
#include "app/command.h"

#define COMMANDS(X)                                                                                \
    X(matmul)                                                                                      \
    X(solve)                                                                                       \
    X(matvec)                                                                                      \
    X(add)                                                                                         \
    X(scale)                                                                                       \
    X(axpy)                                                                                        \
    X(eval)                                                                                        \
    X(reduce) X(pi) X(laplace) X(nbody) X(filter) X(spiral) X(align) X(convert) X(info) X(probe)

#define DECLARE(name) extern const ts_command ts_##name##_command;
#define ENTRY(name) &ts_##name##_command,

COMMANDS(DECLARE)

const ts_command *const ts_commands[] = {COMMANDS(ENTRY) NULL};
