"""A Qt program that draws a circle, which follows Qt's clock."""

from PySide6.QtCore import QElapsedTimer
from PySide6.QtGui import QColor, QGuiApplication, QPainter
from PySide6.QtOpenGL import QOpenGLWindow


class Window(QOpenGLWindow):
    def __init__(self):
        super().__init__()
        self.clock = QElapsedTimer()
        self.clock.start()
        self.frameSwapped.connect(self.update)

    def paintGL(self):
        with QPainter(self) as painter:
            painter.fillRect(0, 0, 320, 240, QColor("navy"))
            painter.setBrush(QColor("orange"))
            painter.drawEllipse(self.clock.elapsed() // 10 % 200, 60, 120, 120)


application = QGuiApplication([])
window = Window()
window.resize(320, 240)
window.show()
application.exec()
