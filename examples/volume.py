"""A glowing ring of smoke. OpenCL writes a shared 3D texture, and GL marches rays through it.

interop run volume.py
"""

import moderngl
import numpy as np

import interop

SIDE = 64

KERNEL = """
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

kernel void smoke(write_only image3d_t volume, float seconds, float swirl)
{
    int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    float3 p = (convert_float3(at.xyz) + 0.5f) / get_global_size(0) * 2 - 1;
    for (float wave = 4; wave < 20; wave *= 2.1f)
        p += swirl / wave * native_sin(wave * p.yzx + seconds * (float3)(1.3f, 1.7f, 0.9f));
    float from_ring = length((float2)(length(p.xz) - 0.55f, p.y));
    write_imagef(volume, at, (float4)max(1 - from_ring / 0.22f, 0.0f));
}
"""

SHADER = """
#ifdef VERTEX_SHADER
out vec2 position;
void main()
{
    position = vec2(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1);
    gl_Position = vec4(position, 0, 1);
}
#endif

#ifdef FRAGMENT_SHADER
uniform sampler3D volume;
uniform mat4 to_world;
in vec2 position;
out vec4 color;

const float STEP = 0.035;

void main()
{
    vec4 near = to_world * vec4(position, -1, 1), far = to_world * vec4(position, 0.9, 1);
    vec3 eye = near.xyz / near.w, direction = normalize(far.xyz / far.w - eye), light = vec3(0);
    vec3 entries = (-sign(direction) - eye) / direction, exits = (sign(direction) - eye) / direction;
    float transmittance = 1, end = min(exits.x, min(exits.y, exits.z));
    for (float t = max(max(entries.x, entries.y), max(entries.z, 0)); t < end && transmittance > 0.02; t += STEP) {
        float density = textureLod(volume, (eye + t * direction + 1) / 2, 0).r;
        light += transmittance * STEP * density * mix(vec3(0.3, 1.2, 6), vec3(22, 7, 1), density * density);
        transmittance *= exp(-STEP * 7 * density);
    }
    color = vec4(sqrt(1 - exp(-light)), 1);
}
#endif
"""


class Volume(interop.Scene):
    camera = "orbit"
    elevation_degrees = 35

    class Parameters:
        swirl: float = interop.parameter(0.5, minimum=0, maximum=1, live=True)

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.volume = bridge.texture3d((SIDE, SIDE, SIDE), 1)
        self.shared = [self.volume]
        self.smoke = bridge.program(KERNEL).smoke
        self.rays = bridge.gl.vertex_array(bridge.shader(SHADER), [])

    def step(self, frame):
        self.smoke(
            self.bridge.queue, self.volume.gl.size, None, self.volume, frame.seconds, self.parameters.swirl
        )

    def draw(self, view):
        self.bridge.gl.enable_only(moderngl.NOTHING)
        self.volume.gl.use(0)
        self.rays.program["to_world"].write(np.linalg.inv(view.matrix).copy())
        self.rays.render(vertices=3)

    def close(self):
        self.rays.program.release()
        self.rays.release()
