#version 330 core
// Dear ImGui's triangles, which are in pixels from the top left corner.

#ifdef VERTEX_SHADER
uniform vec2 size;
in vec2 position, place;
in vec4 tint;
out vec2 uv;
out vec4 shade;

void main()
{
    uv = place;
    shade = tint;
    gl_Position = vec4((position / size * 2 - 1) * vec2(1, -1), 0, 1);
}
#endif

#ifdef FRAGMENT_SHADER
uniform sampler2D atlas;
in vec2 uv;
in vec4 shade;
out vec4 color;

void main()
{
    color = shade * texture(atlas, uv);
}
#endif
