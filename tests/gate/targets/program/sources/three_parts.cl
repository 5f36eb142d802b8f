void iterate(global float *values, int steps)
{
    float value = values[get_global_id(0)];
    for (int step = 0; step < steps; step++)
        value = value * 0.5f + 1;
    values[get_global_id(0)] = value;
}

kernel void first(global float *values, int steps) { iterate(values, steps); }
kernel void second(global float *values, int steps) { iterate(values, steps); }
kernel void third(global float *values, int steps) { iterate(values, steps); }
