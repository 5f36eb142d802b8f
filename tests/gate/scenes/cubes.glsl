#version 330 core
#ifdef VERTEX_SHADER
uniform vec4 place;  // x, y, z and half the side
uniform float angle;
in vec3 corner;
out vec3 local;

void main() {
    mat2 turn = mat2(cos(angle), -sin(angle), sin(angle), cos(angle));
    vec3 turned = local = corner;
    turned.xz = turn * turned.xz;
    turned.yz = mat2(0.8, -0.6, 0.6, 0.8) * turned.yz;
    vec3 position = place.xyz + place.w * turned;
    gl_Position = vec4(position.x * 9.0 / 16.0, position.y, position.z / 4.0, 1.0);
}
#endif

#ifdef FRAGMENT_SHADER
uniform sampler2D checks;
uniform vec3 tint;
in vec3 local;
out vec4 color;

void main() {
    vec3 axis = step(0.999, abs(local));
    vec2 uv = axis.x > 0.0 ? local.yz : axis.y > 0.0 ? local.xz : local.xy;
    color = vec4(tint * texture(checks, uv * 0.5 + 0.5).rgb * dot(axis, vec3(0.6, 1.0, 0.8)), 1.0);
}
#endif
