// What the worker does for each request. Each reads the task's request and fills in its reply; the fields of
// both are those that core/run/requests.h describes.
#pragma once

#include "core/run/task.h"

bool answer_gpu(Task *task);
bool answer_doctor(Task *task);
bool answer_compile(Task *task);
bool answer_eval(Task *task);
bool answer_check(Task *task);
bool answer_time(Task *task);
