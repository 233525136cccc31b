#include "core/analysis/context.h"

#include <isl/ctx.h>
#include <isl/options.h>

isl_ctx *context_isl(Context *context, unsigned long operations) {
    if (!context->isl) {
        context->isl = isl_ctx_alloc();
        isl_options_set_on_error(context->isl, ISL_ON_ERROR_CONTINUE);
    }
    isl_ctx_reset_error(context->isl);
    isl_ctx_reset_operations(context->isl);
    isl_ctx_set_max_operations(context->isl, operations);
    return context->isl;
}

void context_release(Context *context) {
    if (context->isl)
        isl_ctx_free(context->isl);
    context->isl = NULL;
    arena_release(&context->scratch);
}
