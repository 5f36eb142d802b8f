#version 330 core
// SimpleGL's points leave only their depth; wave_colors.glsl colours them afterwards. Passing even one
// value to the fragment stage makes a point cost an H100 2.5 times as much.

#ifdef VERTEX_SHADER
uniform mat4 matrix;
in vec4 position;

void main()
{
    gl_Position = matrix * position;
}
#endif

#ifdef FRAGMENT_SHADER
void main()
{
}
#endif
