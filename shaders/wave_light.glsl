#version 330 core
// The splatted wave as a sheet of coloured gauze: it is denser and paler where it is seen edge on.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D layers;  // how many layers of trough, slope and crest lie in a pixel
uniform mat3 tints;
uniform vec3 background;
out vec4 color;

void main()
{
    vec3 each = texelFetch(layers, ivec2(gl_FragCoord.xy), 0).rgb;
    float total = each.r + each.g + each.b;
    vec3 tint = mix(tints * each / max(total, 1e-9), vec3(1), total / (total + 40));
    color = vec4(mix(tint, background, exp(-1.1 * total)), 1);
}
#endif
