/* What all parts of the probe share. This file depends on no other. */
#include "probe.h"

struct settings settings;
struct counts counts;
PER_THREAD bool is_in_call;
