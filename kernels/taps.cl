// The tent filter of shaders/blur.glsl, on a picture in a buffer.

// The four pixels along one axis that two bilinear taps read.
typedef struct {
    int at[4];
    float weights[4];
} Taps;
