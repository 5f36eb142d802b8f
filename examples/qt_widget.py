"""A Qt widget that shows what a kernel paints, with a slider. Escape closes it.

pip install PySide6
python qt_widget.py
"""

import sys
import time

from PySide6 import QtCore, QtGui, QtOpenGLWidgets, QtWidgets

import interop

SIZE = 640, 400
SOURCE = """
kernel void interfere(write_only image2d_t heights, float seconds, float separation)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 position = convert_float2(at - get_image_dim(heights) / 2), source = (float2)(separation / 2, 0);
    float2 distances = (float2)(distance(position, source), distance(position, -source));
    float2 waves = native_sin(distances / 5 - 6 * seconds) * rsqrt(1 + distances / 60);
    write_imagef(heights, at, (float4)(waves.x + waves.y));
}
"""


class Ripples(QtOpenGLWidgets.QOpenGLWidget):
    def __init__(self, slider):
        super().__init__()
        self.slider, self.started = slider, time.monotonic()
        self.frameSwapped.connect(self.update)

    def initializeGL(self):
        self.bridge = interop.Bridge.attach()
        self.heights = self.bridge.texture(SIZE, 1, dtype="f4")
        self.interfere = self.bridge.program(SOURCE).interfere
        self.context().aboutToBeDestroyed.connect(self.close_bridge)

    def paintGL(self):
        with self.bridge.acquire(self.heights):
            seconds = time.monotonic() - self.started
            self.interfere(self.bridge.queue, SIZE, None, self.heights, seconds, self.slider.value())
        self.heights.draw(self.bridge.gl.detect_framebuffer(), "coolwarm", (-1.2, 1.2))

    def close_bridge(self):
        self.makeCurrent()
        self.bridge.close()


surface_format = QtGui.QSurfaceFormat()
surface_format.setVersion(3, 3)
surface_format.setProfile(QtGui.QSurfaceFormat.CoreProfile)
QtGui.QSurfaceFormat.setDefaultFormat(surface_format)

application = QtWidgets.QApplication(sys.argv)
window = QtWidgets.QDialog(windowTitle="Two sources")
slider = QtWidgets.QSlider(QtCore.Qt.Horizontal, maximum=300, value=120)
ripples = Ripples(slider)
ripples.setMinimumSize(*SIZE)
layout = QtWidgets.QVBoxLayout(window)
layout.addWidget(ripples)
layout.addWidget(slider)
application.aboutToQuit.connect(ripples.close_bridge)
window.show()
sys.exit(application.exec())
