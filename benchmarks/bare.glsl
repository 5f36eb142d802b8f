#version 330 core
// The least that draws points: one colour, no depth, and a fixed view.

#ifdef VERTEX_SHADER
in vec4 position;

void main()
{
    gl_Position = vec4(position.x * 0.9, position.y * 0.5 + position.z * 0.5, 0, 1);
}
#endif

#ifdef FRAGMENT_SHADER
out vec4 color;

void main()
{
    color = vec4(0.1, 0.05, 0.02, 1);
}
#endif
