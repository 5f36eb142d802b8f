#version 330 core
// Resamples one level of the bloom pyramid from its neighbour, down or up: four bilinear taps make a tent filter.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D source;
uniform vec2 reach;
uniform float gain;
in vec2 uv;
out vec4 light;

void main()
{
    vec2 across = vec2(reach.x, -reach.y);
    light = (texture(source, uv - reach) + texture(source, uv + reach)
             + texture(source, uv - across) + texture(source, uv + across)) * (gain / 4);
}
#endif
