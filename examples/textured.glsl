#version 330

#ifdef VERTEX_SHADER
out vec2 place;

void main() {
    place = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);  // one triangle that covers the screen
    gl_Position = vec4(2.0 * place - 1.0, 0.0, 1.0);
}
#endif

#ifdef FRAGMENT_SHADER
uniform sampler2D board;
uniform int taps;
in vec2 place;
out vec4 color;

void main() {
    vec3 sum = vec3(0.0);
    for (int tap = 0; tap < taps; tap++) {
        sum += texture(board, place + 0.002 * sin(float(tap) + 9.0 * place.yx)).rgb;
    }
    color = vec4(mix(sum / float(taps), vec3(place, 0.0), 0.2), 1.0);
}
#endif
