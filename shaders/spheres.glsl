#version 330 core
// Spheres of diameter 1 as shaded sprites. Equal spheres that hardly overlap are ordered rightly by their
// centres, so no depth is written per fragment, which would switch off the early depth test.

#ifdef VERTEX_SHADER
uniform mat4 matrix;
uniform vec2 picture;
uniform float focal;
in vec4 sphere;  // centre, and the number of spheres in the 27 cells around it
in vec3 paint;
flat out vec3 disc;  // centre in pixels, and 1 / radius
flat out vec4 surface;

void main()
{
    gl_Position = matrix * vec4(sphere.xyz, 1);
    float radius = max(0.5 * focal / gl_Position.w, 0.75);
    gl_PointSize = ceil(2 * radius);
    disc = vec3((gl_Position.xy / gl_Position.w + 1) / 2 * picture, 1 / radius);
    surface = vec4(paint, clamp(1.75 - sphere.w / 22, 0.25, 1.0));  // crowding stands in for occlusion
}
#endif

#ifdef FRAGMENT_SHADER
uniform vec3 light;
flat in vec3 disc;
flat in vec4 surface;
out vec4 color;

void main()
{
    vec2 across = (gl_FragCoord.xy - disc.xy) * disc.z;
    float height_squared = 1 - dot(across, across);
    if (height_squared <= 0)
        discard;
    float lit = max(dot(vec3(across, sqrt(height_squared)), light), 0.0);
    color = vec4(sqrt((surface.rgb * (0.14 + 0.86 * lit) + 0.4 * pow(lit, 32.0)) * surface.a), 1);
}
#endif
