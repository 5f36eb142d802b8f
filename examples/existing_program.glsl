#version 330 core

#if defined VERTEX_SHADER
in vec2 position;
out vec3 tint;

void main()
{
    gl_Position = vec4(position, 0, 1);
    tint = mix(vec3(1, 0.8, 0.3), vec3(1, 0.2, 0.6), length(position));
}
#elif defined FRAGMENT_SHADER
in vec3 tint;
out vec4 color;

void main()
{
    color = vec4(tint, 1);
}
#endif
