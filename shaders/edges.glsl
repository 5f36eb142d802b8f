#version 330 core
// Plain grey lines.

#ifdef VERTEX_SHADER
uniform mat4 matrix;
in vec3 position;

void main()
{
    gl_Position = matrix * vec4(position, 1);
}
#endif

#ifdef FRAGMENT_SHADER
out vec4 color;

void main()
{
    color = vec4(0.2, 0.23, 0.32, 1);
}
#endif
