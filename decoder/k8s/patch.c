#include "decoder/k8s/patch.h"

#include "decoder/base/error.h"
#include "decoder/k8s/pod.h"

#define CUSTOMIZER_VALUES "NeMo Customizer's values"

/* Resources whose operator makes the pods, and takes only their variables from the user. */
static const struct {
    const char *kind;
    const char *env;
} operator_kinds[] = {
    {"TrainJob", "spec.trainer.env"},
    {"NemoCustomizer", "spec.trainingConfig.env"},
};

static void patch_operator_env(struct patch *patch, struct node *owner, const char *what,
                               const char *path, bool downward_api)
{
    if (patch->options->library && patch->options->folder)
        pod_patch_env(patch, owner, path, downward_api);
    else
        patch->passed_over = what;
}

/* Helm values have no kind. The umbrella chart puts Customizer's under a key of their own. */
static void patch_customizer_values(struct patch *patch, struct node *root)
{
    struct node *values =
        node_is(node_get(root, "customizer"), NODE_MAP) ? node_get(root, "customizer") : root;
    if (values == root && !node_get(root, "customizerConfig"))
        return;
    /* Helm replaces lists whole, and trainingNetworking has defaults: extend it only if the user
     * has already put a preload there, which would otherwise compete with ours. */
    const char *path = "customizerConfig.trainingNetworking";
    if (!node_find(node_at(values, path), "name", "LD_PRELOAD"))
        path = "customizerConfig.training.container_defaults.env";
    patch_operator_env(patch, values, CUSTOMIZER_VALUES, path, false);
}

/* A pod spec is known by its shape and not by its owner's kind, so that new operators work. */
static bool is_pod_spec(const struct node *key, const struct node *value)
{
    return (node_is_text(key, "spec") || node_is_text(key, "podSpec")) &&
           node_is(node_get(value, "containers"), NODE_LIST);
}

/* A Kubeflow runtime's container gets its GPUs from each TrainJob. */
static const char *gpu_container_of(const char *kind)
{
    return text_ends_with(kind, "TrainingRuntime") ? "node" : NULL;
}

static void walk(struct patch *patch, struct node *node, const char *kind)
{
    const char *own_kind = node_text(node_get(node, "kind"));
    if (own_kind && node_get(node, "apiVersion")) {
        kind = own_kind;
        for (size_t i = 0; i < COUNT_OF(operator_kinds); i++) {
            if (text_same(kind, operator_kinds[i].kind)) {
                patch_operator_env(patch, node, operator_kinds[i].kind, operator_kinds[i].env,
                                   true);
                return;
            }
        }
    }

    size_t step = node->kind == NODE_MAP ? 2 : 1;
    for (size_t i = step - 1; i < node->count; i += step) {
        const struct node *key = node->kind == NODE_MAP ? node->items[i - 1] : NULL;
        if (is_pod_spec(key, node->items[i]))
            pod_patch(patch, node->items[i], gpu_container_of(kind));
        else if (!node_is_text(key, "status"))
            walk(patch, node->items[i], kind);
    }
}

void patch_document(struct patch *patch, struct document *document)
{
    patch->document = document;
    const struct node *kind = node_get(document->root, "kind");
    if (!kind)
        patch_customizer_values(patch, document->root);
    walk(patch, document->root, "");
    if (document->changed && node_is_text(kind, "MPIJob"))
        error_print("%s: mpirun starts ranks over ssh, without their container's variables. Give "
                    "it -x LD_PRELOAD=... -x LIBTRACE_DIR=... with the workers' values",
                    patch->file_name);
}

bool patch_finish(const struct patch *patch)
{
    if (patch->refused)
        return false;
    if (patch->passed_over)
        error_print(
            "%s: no pod spec in %s, so only variables can be set there. Put the library on a "
            "volume that its pods mount and give --library and --dir, or use the admission policy",
            patch->file_name, patch->passed_over);

    for (size_t i = 0; patch->pods > 0 && i < patch->options->container_count; i++) {
        if (!patch->matched[i]) {
            error_print("%s: no container is named %s", patch->file_name,
                        patch->options->containers[i]);
            return false;
        }
    }
    if (patch->traced > 0)
        return true;

    if (patch->pods > 0)
        error_print("%s: no container asks for a GPU. Name those to trace with --container",
                    patch->file_name);
    else if (!patch->passed_over)
        error_print("%s: no pod spec found. Give a Pod, or a resource with a pod template, such "
                    "as a Job; for pods that an operator creates, use the admission policy",
                    patch->file_name);
    return false;
}
