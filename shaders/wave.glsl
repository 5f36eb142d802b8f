#version 330 core
// SimpleGL's points, coloured by height: blue troughs, teal slopes, golden crests.

#ifdef VERTEX_SHADER
uniform mat4 matrix;
in vec4 position;
flat out vec3 tint;

void main()
{
    gl_Position = matrix * position;
    float height = position.y * 2;
    tint = mix(vec3(0.1, 0.75, 0.75), height < 0 ? vec3(0.25, 0.2, 0.9) : vec3(1.0, 0.8, 0.25), abs(height));
}
#endif

#ifdef FRAGMENT_SHADER
flat in vec3 tint;
out vec4 color;

void main()
{
    color = vec4(tint, 1);
}
#endif
