#version 330 core
// Drifting blobs in a few flat shades, so that there are edges to find.

#ifdef VERTEX_SHADER
out vec2 place;

void main()
{
    place = vec2(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1);
    gl_Position = vec4(place, 0, 1);
}
#endif

#ifdef FRAGMENT_SHADER
uniform float time;
in vec2 place;
out vec4 color;

void main()
{
    vec3 waves = sin(4 * place.x + time + vec3(0, 0.3, 0.6)) * cos(3 * place.y - time / 2) + sin(length(place) * 5);
    color = vec4(floor((waves + 2) * 1.25) / 5, 1);
}
#endif
