/* Prepares and runs a program from plain C99. */

#include <shapejit/shapejit.h>
#include <stdio.h>
#include <stdlib.h>

static void Check(sj_error* error) {
  if (error == NULL) return;
  (void)fprintf(stderr, "%s\n", sj_error_get_message(error));
  exit(EXIT_FAILURE);
}

int main(void) {
  sj_program* program = NULL;
  sj_arg args[2] = {{.kind = SJ_ARG_VALUE},
                    {.kind = SJ_ARG_INT, .as.integer = 4}};
  sj_value result = 0;
  Check(sj_program_create(&program));
  Check(sj_program_add_input(program, "f32[n]", &args[0].as.value));
  Check(sj_program_add_call(program, "fmod", args, 2, &result, 1));
  Check(sj_program_add_output(program, result));

  sj_runtime* runtime = NULL;
  sj_device* device = NULL;
  sj_plan* plan = NULL;
  Check(sj_runtime_create(NULL, &runtime));
  Check(sj_device_open(runtime, "cpu", &device));
  Check(sj_plan_create(device, program, NULL, &plan));

  float data[] = {9, -7};
  const int64_t shape[] = {2};
  const sj_tensor tensor = {.data = data,
                            .device = sj_device_get_location(device),
                            .ndim = 1,
                            .dtype = {SJ_FLOAT, 32, 1},
                            .shape = shape};
  Check(sj_plan_run(plan, &tensor, 1, &tensor, 1, NULL));
  printf("fmod([9, -7], 4) = [%g, %g]\n", data[0], data[1]);

  sj_plan_destroy(plan);
  sj_device_destroy(device);
  sj_runtime_destroy(runtime);
  sj_program_destroy(program);
  return EXIT_SUCCESS;
}
