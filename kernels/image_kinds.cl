// Reading an image of each kind into a buffer, and writing one from a buffer. One work item a pixel.

#define AT_2D (int2)(get_global_id(0), get_global_id(1))
#define AT_3D (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)
#define INDEX ((get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0))
#define READ(suffix, image_t, at) \
    kernel void read_##suffix(read_only image_t image, global float4 *seen) { seen[INDEX] = read_imagef(image, at); }
#define WRITE(suffix, image_t, at) \
    kernel void write_##suffix(write_only image_t image, global const float4 *given) { write_imagef(image, at, given[INDEX]); }

READ(2d, image2d_t, AT_2D)
WRITE(2d, image2d_t, AT_2D)
READ(array, image2d_array_t, AT_3D)
WRITE(array, image2d_array_t, AT_3D)
READ(3d, image3d_t, AT_3D)
#ifdef cl_khr_3d_image_writes
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
WRITE(3d, image3d_t, AT_3D)
#endif
