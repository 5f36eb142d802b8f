#version 330 core
// Colours each pixel by the height of the point that it shows, found again from that point's depth:
// blue troughs, teal slopes, golden crests.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D depths;
uniform mat4 inverse_matrix;
uniform mat3 tints;
uniform vec3 background;
in vec2 uv;
out vec4 color;

void main()
{
    float depth = texelFetch(depths, ivec2(gl_FragCoord.xy), 0).r;
    vec4 place = inverse_matrix * vec4(vec3(uv, depth) * 2 - 1, 1);
    float height = 2 * place.y / place.w;
    vec3 tint = mix(tints[1], height < 0 ? tints[0] : tints[2], abs(height));
    color = vec4(depth < 1 ? tint : background, 1);
}
#endif
