#version 330 core
// Light to display values. As in astronomical photographs, one curve scales all three channels alike,
// so a core a thousand times brighter than the tails keeps its colour instead of clipping to white.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D sharp, bloom;
uniform vec2 shares;
uniform vec3 sky;
in vec2 uv;
out vec4 color;

void main()
{
    vec3 light = texelFetch(sharp, ivec2(gl_FragCoord.xy), 0).rgb * shares.x + texture(bloom, uv).rgb * shares.y;
    float peak = max(max(light.r, light.g), max(light.b, 1e-9));
    float stretched = log2(1 + peak * 1.8) * 0.29 * (peak + 0.03) / (peak + 0.1);  // with a toe, for a dark sky
    float level = stretched * inversesqrt(1 + stretched * stretched * 0.35);
    vec3 hue = mix(light / peak, vec3(1), 0.5 * smoothstep(0.7, 1.5, level));
    vec3 display = pow(min(hue * level + sky, 1.0), vec3(1 / 2.2));
    // A fixed pattern, below one step of 8 bits, hides banding without giving the encoder noise to chase.
    float dither = fract(dot(gl_FragCoord.xy, vec2(0.7548777, 0.5698403))) - 0.5;
    color = vec4(display + dither / 255, 1);
}
#endif
