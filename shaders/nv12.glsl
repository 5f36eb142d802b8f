#version 330 core
// A picture as NV12 in BT.709's limited range, two bytes a fragment: rows of luma from the top down, and then
// half as many of Cb and Cr.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D picture;
out vec2 bytes;

const vec3 LUMA = vec3(0.2126, 0.7152, 0.0722);

vec3 at(float column, float row)
{
    vec2 size = vec2(textureSize(picture, 0));
    return textureLod(picture, vec2(column, size.y - row) / size, 0.0).rgb;
}

void main()
{
    float left = 2.0 * floor(gl_FragCoord.x), row = gl_FragCoord.y, height = float(textureSize(picture, 0).y);
    if (row < height) {
        bytes = (16.0 + 219.0 * vec2(dot(at(left + 0.5, row), LUMA), dot(at(left + 1.5, row), LUMA))) / 255.0;
    } else {
        // H.264 sites chroma on the left pixel, between two rows. Two filtered reads weigh the columns 1, 2, 1.
        row = 2.0 * (row - height);
        vec3 mean = (at(left, row) + at(left + 1.0, row)) / 2.0;
        bytes = (128.0 + 112.0 * (mean.br - dot(mean, LUMA)) / (1.0 - LUMA.br)) / 255.0;
    }
}
#endif
