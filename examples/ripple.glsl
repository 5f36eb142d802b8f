#version 330 core

#ifdef VERTEX_SHADER
in vec2 position;
void main() { gl_Position = vec4(position, 0, 1); }
#endif

#ifdef FRAGMENT_SHADER
out vec4 color;
void main() { color = vec4(1, 0.8, 0.3, 1); }
#endif
