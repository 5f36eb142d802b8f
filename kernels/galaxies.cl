// The passes that make stars look like a galaxy. They are one program, since even a cached build takes a driver time.

#include "clusters.cl"
#include "dust.cl"
#include "smoothing.cl"
