#version 330 core
// Each point adds its light to a small round patch. The patch is weighed from the point's exact position,
// and its weights add up to nearly one, so a star hardly flickers as it crosses pixels, or brightens with size.

#ifdef VERTEX_SHADER
uniform mat4 matrix;
uniform vec2 picture;
uniform float focus, exposure;
uniform vec3 reddening;  // times position.w, the optical depth in front of the point
in vec4 position;
in vec4 style;
flat out vec3 patch_shape;  // centre in pixels, and 1 / radius^2
flat out vec3 light;

void main()
{
    gl_Position = matrix * vec4(position.xyz, 1);
    float nearness = min(focus / gl_Position.w, 3.0);
    float radius = clamp(style.a * nearness * min(picture.x, picture.y) / 1000, 1.4, 30.0);
    gl_PointSize = ceil(2 * radius);
    patch_shape = vec3((gl_Position.xy / gl_Position.w + 1) / 2 * picture, 1 / (radius * radius));
    light = style.rgb * (exposure * nearness * nearness * patch_shape.z * (3 / 3.14159));
    if (reddening.g > 0)
        light *= exp(-position.w * reddening);
}
#endif

#ifdef FRAGMENT_SHADER
flat in vec3 patch_shape;
flat in vec3 light;
out vec4 color;

void main()
{
    vec2 offset = gl_FragCoord.xy - patch_shape.xy;
    float weight = max(1 - dot(offset, offset) * patch_shape.z, 0.0);
    color = vec4(light * (weight * weight), 0);
}
#endif
