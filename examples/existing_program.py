"""A moderngl-window program that gains OpenCL and a recorder. The lines marked NEW are all that changed.

pip install moderngl-window
python existing_program.py --window glfw      (or: --window headless --backend egl)
"""

from pathlib import Path

import moderngl
import moderngl_window
import numpy as np

import interop

COUNT, FRAMES = 20_000, 90


class Flower(moderngl_window.WindowConfig):
    window_size = (640, 360)
    resizable = False
    resource_dir = Path(__file__).resolve().parent

    def __init__(self, **options):
        super().__init__(**options)
        self.vertices = self.ctx.buffer(reserve=COUNT * 8)
        self.array = self.ctx.vertex_array(
            self.load_program("existing_program.glsl"), self.vertices, "position"
        )
        self.frame = 0
        self.bridge = interop.Bridge.attach(self.ctx)  # NEW
        self.points = self.bridge.share(self.vertices)  # NEW
        self.petals = self.bridge.program(self.resource_dir / "existing_program.cl").petals  # NEW
        self.recorder = interop.Recorder("flower.mp4", self.wnd.buffer_size, fps=30)  # NEW

    def on_render(self, time, frame_time):
        with self.bridge.acquire(self.points):  # NEW: in place of NumPy and vertices.write()
            self.petals(self.bridge.queue, (COUNT,), None, self.points.cl, np.float32(self.frame / 30))
        self.array.render(moderngl.POINTS)
        self.recorder.write(self.wnd.fbo)  # NEW
        self.frame += 1
        if self.frame == FRAMES:
            self.wnd.close()

    def on_close(self):
        self.recorder.close()  # NEW
        self.bridge.close()  # NEW


if __name__ == "__main__":
    Flower.run()
