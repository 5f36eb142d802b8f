"""Gray-Scott reaction and diffusion. Drag to paint, O for sliders, V to record: interop run reaction.py"""

import interop

SOURCE = """#define AT(x, y) read_imagef(old, (at + (int2)(x, y)) & 255).xy
kernel void react(read_only image2d_t old, write_only image2d_t new, float feed, float kill, float2 brush) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 c = AT(0, 0), spread = AT(1, 0) + AT(-1, 0) + AT(0, 1) + AT(0, -1) - 4 * c;
    float reacted = c.x * c.y * c.y;
    c += spread * (float2)(0.2f, 0.1f) + (float2)(feed * (1 - c.x) - reacted, reacted - (feed + kill) * c.y);
    write_imagef(new, at, distance(convert_float2(at) / 128 - 1, brush) < 0.04f ? 0.7f : c.xyxy);
}"""


class Reaction(interop.Scene):
    class Parameters:
        feed: float = interop.parameter(0.037, minimum=0, maximum=0.1, live=True)
        kill: float = interop.parameter(0.06, minimum=0.04, maximum=0.07, live=True)

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared = [bridge.texture((256, 256), dtype="f4") for _ in range(2)]
        self.react, self.brush = bridge.program(SOURCE).react, (0, 0)

    def step(self, frame):
        rates = self.parameters.feed, self.parameters.kill
        for _ in frame.steps(per_second=600):
            self.react(self.bridge.queue, (256, 256), None, *self.shared, *rates, self.brush)
            self.shared.reverse()

    def on_input(self, event):
        self.brush = (event.x, event.y) if event.kind == "drag" else self.brush

    def draw(self, view):
        self.shared[0].draw(view, "inferno", (0, 0.4), channel=1)
