#version 330 core
// One body as a ball: a planet that its star lights, or a star with a darker limb and a corona.

uniform vec3 disc;  // its centre and radius, in pixels

#ifdef VERTEX_SHADER
uniform vec2 picture;

void main()
{
    vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2 - 1;
    gl_Position = vec4(clamp((disc.xy + corner * (4 * disc.z + 1)) / picture * 2 - 1, -1, 1), 0, 1);
}
#endif

#ifdef FRAGMENT_SHADER
uniform vec3 tint;
uniform vec3 to_light;  // right, up and towards the eye. It is 0 for a star
uniform float opacity;
out vec4 color;  // premultiplied

void main()
{
    vec2 offset = (gl_FragCoord.xy - disc.xy) / disc.z;
    float radius = length(offset), cover = clamp((1 - radius) * disc.z + 0.5, 0, 1);
    vec3 normal = vec3(offset / max(radius, 1), sqrt(max(1 - radius * radius, 0)));
    vec3 surface, corona = vec3(0);
    if (to_light == vec3(0)) {
        surface = mix(tint, vec3(1), 0.7 * sqrt(normal.z));
        corona = tint * pow(max(radius, 1), -2.5) * 0.6 * (1 - smoothstep(1, 4, radius));
    } else {
        // A ball of a few pixels is lit all over, or a thin crescent would hide it.
        float day = mix(0.7, max(dot(normal, to_light), 0), smoothstep(2, 12, disc.z));
        surface = tint * pow(0.025 + 0.975 * day, 1 / 2.2);
    }
    color = vec4(mix(corona, surface, cover), cover) * opacity;
}
#endif
