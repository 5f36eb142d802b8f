// One triangle that covers the picture, with `uv` running from 0 to 1 across it.

#ifdef VERTEX_SHADER
out vec2 uv;

void main()
{
    uv = vec2(gl_VertexID == 1 ? 2 : 0, gl_VertexID == 2 ? 2 : 0);
    gl_Position = vec4(uv * 2 - 1, 0, 1);
}
#endif
