#include <math.h>
#include <string.h>

#include "app/command.h"

typedef struct {
    ts_nbody_options library;
    const char *softening;
    ts_words externals;
} nbody_options;

#define FIELD(name) offsetof(nbody_options, library.name)

static const ts_option options[] = {
    {.name = "dt",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(dt),
     .argument = "D",
     .reals = TS_REALS_FINITE,
     .help = "The time step, or for hermite the largest time step. A negative step integrates "
             "backwards"},
    {.name = "steps",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(steps),
     .argument = "N",
     .most = (int64_t)1 << 52,
     .help = "Take N steps; 0 only evaluates the forces"},
    {.name = "until",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(until),
     .argument = "T",
     .reals = TS_REALS_FINITE,
     .help = "In place of --steps: stop at the simulation time T, shortening the last step if "
             "necessary"},
    {.name = "integrator",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(integrator),
     .argument = "leapfrog|euler|hermite",
     .initial = "leapfrog",
     .help = "The integration scheme. hermite is of fourth order, and gives each body its own time "
             "step"},
    {.name = "eta",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(eta),
     .argument = "ETA",
     .reals = TS_REALS_POSITIVE,
     .help = "The accuracy parameter of hermite. Time steps are proportional to its square root, "
             "and 1e30 fixes them at D (default: 0.01)"},
    {.name = "gravity",
     .kind = TS_OPTION_CHOICE,
     .offset = FIELD(gravity),
     .argument = "direct|tree",
     .initial = "direct",
     .help = "How to find the forces: by summing over all pairs, or with a tree, which is far "
             "faster for many bodies"},
    {.name = "accuracy",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(accuracy),
     .argument = "E",
     .reals = TS_REALS_POSITIVE,
     .help = "The relative error that 99% of the tree's accelerations stay within (default: 1e-3)"},
    {.name = "softening",
     .kind = TS_OPTION_TEXT,
     .offset = offsetof(nbody_options, softening),
     .argument = "E",
     .help = "The Plummer softening length, or one for each type of body, as in 1=1.0,2=0.4 "
             "(default: the snapshot's, else 0)"},
    {.name = "external",
     .kind = TS_OPTION_WORDS,
     .offset = offsetof(nbody_options, externals),
     .argument = "POTENTIAL",
     .help = "Add a fixed potential about the origin: plummer, hernquist or nfw, as in "
             "nfw,mass=100,a=16, or miyamoto-nagai,mass=M,a=A,b=B. Give --external none to drop "
             "those of an "
             "earlier run. Repeat the option to add several"},
    {.name = "G",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(G),
     .argument = "G",
     .reals = TS_REALS_POSITIVE,
     .help = "The gravitational constant (default: from the snapshot's units; for a table, 1)"},
    {.name = "isolated",
     .kind = TS_OPTION_FLAG,
     .offset = FIELD(isolated),
     .help = "Treat a periodic or comoving snapshot as an isolated system, and use its values "
             "unconverted"},
    {.name = "max-drift",
     .kind = TS_OPTION_REAL,
     .offset = FIELD(max_drift),
     .argument = "X",
     .initial = "0.1",
     .help = "Exit with code 3 if the energy changes by more than this fraction; inf turns the "
             "test off"},
    {.name = "snapshot-every",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(snapshot_every),
     .argument = "K",
     .least = 1,
     .most = (int64_t)1 << 52,
     .help = "Also write NAME_000000.h5, NAME_000001.h5, ... beside -o NAME.h5, every K steps"},
    {.name = "log-every",
     .kind = TS_OPTION_COUNT,
     .offset = FIELD(log_every),
     .argument = "K",
     .least = 1,
     .most = (int64_t)1 << 52,
     .help = "Log energy and momenta every K steps (default: 100, and for hermite 10)"},
    {0},
};

static ts_status run_nbody(const ts_request *request) {
    nbody_options *own = request->options;
    ts_nbody_options *given = &own->library;
    given->common = request->common;
    given->softening = NAN;
    if (own->softening && strchr(own->softening, '='))
        given->type_softening = own->softening;
    else if (own->softening &&
             (ts_parse_real("--softening", own->softening, &given->softening) ||
              ts_real_validate("--softening", given->softening, TS_REALS_NOT_NEGATIVE)))
        return TS_BAD_INPUT;
    if (own->externals.count > TS_MAX_EXTERNALS)
        return ts_fail(TS_BAD_INPUT, "--external may be given at most %d times", TS_MAX_EXTERNALS);
    memcpy(given->external, own->externals.items, sizeof given->external);
    return ts_nbody(request->context, request->arrays[0], given, request->result);
}

const ts_command ts_nbody_command = {
    .name = "nbody",
    .operands = "BODIES",
    .operand_count = 1,
    .reads_bodies = true,
    .checkpoints = true,
    .summary = "Simulate gravitating bodies, by direct summation or with a tree",
    .example = "tessera nbody gen:plummer,n=1024 --integrator hermite --dt 0.125 --until 0.25 "
               "--check -o cluster.h5",
    .options = options,
    .options_size = sizeof(nbody_options),
    .run = run_nbody,
};
