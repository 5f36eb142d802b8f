"""A program for ../kernel_results.py: OpenCV's functions that round, threshold, reduce and append to lists.

It needs opencv-python-headless.
"""

import os

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:")
import cv2
import numpy as np

SIZE = 256, 192

noise = np.random.default_rng(1).integers(0, 256, (*SIZE[::-1], 3), np.uint8)
pixels = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
plane = pixels[:, :, 0].copy()
color, gray, moved = cv2.UMat(pixels), cv2.UMat(plane), cv2.UMat(np.roll(plane, 2, axis=1))
float_color = cv2.UMat(pixels.astype(np.float32) / 255)
float_gray = cv2.UMat(plane.astype(np.float32) / 255 + 0.01)
rotation = cv2.getRotationMatrix2D((100, 90), 30, 1.1)

cv2.HoughLines(cv2.Canny(gray, 40, 90), 1, np.pi / 90, 30)
cv2.warpAffine(gray, rotation, SIZE, flags=cv2.INTER_NEAREST)
cv2.warpPerspective(color, np.vstack([rotation, [1e-4, 0, 1]]), SIZE)
cv2.cvtColor(float_color, cv2.COLOR_BGR2Lab)
cv2.cvtColor(float_color, cv2.COLOR_BGR2HSV)
cv2.dft(float_gray, flags=cv2.DFT_COMPLEX_OUTPUT)
cv2.log(float_gray)
cv2.cartToPolar(float_gray, cv2.Sobel(float_gray, -1, 1, 0))
cv2.minMaxLoc(float_gray)
cv2.integral(gray)
cv2.goodFeaturesToTrack(gray, 50, 0.01, 5)
cv2.FastFeatureDetector_create(5).detect(gray)
cv2.createCLAHE().apply(gray)
cv2.resize(gray, (100, 77), interpolation=cv2.INTER_AREA)
cv2.matchTemplate(gray, cv2.UMat(plane[:9, :9].copy()), cv2.TM_CCOEFF_NORMED)
cv2.calcOpticalFlowFarneback(gray, moved, None, 0.5, 1, 9, 1, 5, 1.1, 0)
cv2.ocl.finish()
