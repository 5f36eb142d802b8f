#version 330 core
// A texture within a box of the target, on black: one channel through a palette, or else its own colours.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D floats, palette;
uniform isampler2D ints;
uniform usampler2D uints;
uniform int kind;     // which of the three holds it
uniform int channel;  // -1 for its own colours
uniform vec4 box;     // x, y, width and height in pixels
uniform vec2 range;
out vec4 color;

void main()
{
    vec2 place = (gl_FragCoord.xy - box.xy) / box.zw, size;
    vec4 value;
    if (kind == 0) {  // held off the edges, where a texture that repeats would blend in its other side
        size = textureSize(floats, 0);
        value = textureLod(floats, clamp(place, 0.5 / size, 1 - 0.5 / size), 0);
    } else {
        value = kind == 1 ? vec4(textureLod(ints, place, 0)) : vec4(textureLod(uints, place, 0));
    }
    value = clamp((value - range.x) / (range.y - range.x), 0, 1);
    vec3 shown = channel < 0 ? value.rgb : textureLod(palette, vec2((value[channel] * 255 + 0.5) / 256, 0.5), 0).rgb;
    color = vec4(place == clamp(place, 0, 1) ? shown : vec3(0), 1);
}
#endif
