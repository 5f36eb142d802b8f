// Projects to pixels from the lower left corner, with the distance along the line of sight in z. That is 0 for
// a point behind the near plane, or one that is not a number.
float3 project(float4 point, float16 matrix, int2 size)
{
    float4 clip = matrix.s0123 * point.x + matrix.s4567 * point.y + matrix.s89ab * point.z + matrix.scdef;
    float half_inverse = 0.5f / clip.w;
    return (float3)((clip.x * half_inverse + 0.5f) * size.x, (clip.y * half_inverse + 0.5f) * size.y,
                    clip.z > -clip.w ? clip.w : 0);
}
