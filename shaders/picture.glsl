#version 330 core
// A texture of the picture's own size, pixel for pixel.

#include "fullscreen.glsl"

#ifdef FRAGMENT_SHADER
uniform sampler2D picture;
out vec4 color;

void main()
{
    color = texelFetch(picture, ivec2(gl_FragCoord.xy), 0);
}
#endif
