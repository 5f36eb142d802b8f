uniform int steps;
uniform float seconds;

void main()
{
    // This settles within a few steps, so more of them draw the same picture.
    float value = gl_FragCoord.x;
    for (int step = 0; step < steps; step++)
        value = value * 0.5 + sin(gl_FragCoord.x / 20.0 + 4.0 * seconds) / 4.0;
    gl_FragColor = vec4(0.5 + value, BAND / 3.0, 0.2, 1.0);
}
