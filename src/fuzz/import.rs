//! The readers of `import`.

use fastrand::Rng;

use super::fuzz;
use crate::import::{Options, Variables, import};
use crate::manifest::Source;

/// The file's name chooses the reader.
fn gives_a_draft(name: &str, text: &str, rng: &mut Rng) -> bool {
    let variables = Variables::from_iter(rng.bool().then(|| ("REGION".to_owned(), "us-east1".to_owned())));
    let imported = import(&[Source::new(name, text)], &Options::default(), &variables, &|_, _| {
        None
    });
    imported.is_ok_and(|imported| !imported.drafts.is_empty())
}

#[test]
fn shell() {
    let samples = [
        "P=acme\nfor r in a b; do\n  gcloud dataflow flex-template run \"j-$r\" --project=${P} --region $r \\\n    --template-file-gcs-location=gs://a/t.json --parameters=^;^a=1;b=$(date +%F)\ndone\n",
        "run() { python -m main --runner=DataflowRunner \"$@\"; }\nA=(--project p --num_workers=2)\nif true; then run \"${A[@]}\"; fi\ncat <<E\n$(x)\nE\n",
        "bash -c 'mvn compile exec:java -Dexec.mainClass=a.B -Dexec.args=\"--runner=DataflowRunner --labels={\\\"a\\\":1}\"'\n",
    ];
    #[rustfmt::skip]
    let scraps = [
        "$(", ")", "${", "}", "${a:-", "$((", "$[", "]", "[", "(", "{ ", "`", "\"", "'", "\\", "\n", ";", "|", "<<E\n", "\nE\n",
        "$(: \")\" ", "@(", "$'", "#", " ", "é", "for a in 1 2 3; do ", "done;", "A=$A$A;", "f() { f; f; };", "--", "=", "$@",
    ];
    fuzz(&samples, &scraps, |text, rng| gives_a_draft("f.sh", text, rng));
}

#[test]
fn makefiles() {
    let samples = [
        "P ?= acme\nR := $(REGION)\nF = --project=$(P)\nF += --region ${R}\nifdef X\nP = b\nendif\n\nrun: T = x\nrun:\n\t@gcloud dataflow flex-template run j-$(shell date +%s) $(F) \\\n\t  --template-file-gcs-location=gs://a/$$T.json\n",
        "include env.mk\nA != cat a\ngo:\n\tpython main.py --runner=DataflowRunner --project=$(A)\n\tgcloud dataflow yaml run y --yaml-pipeline='{a: &a [x], options: {region: *a}}'\n",
    ];
    #[rustfmt::skip]
    let scraps = [
        "$(", ")", "${", "}", "$$", "$(F)", "$(shell ", "\n", "\n\t", "\\\n", "F = $(F)$(F)\n", "F := $(F)$(F)\n", "F += ",
        "ifeq\n", "endif\n", ":", "=", "#", "\"", "'", "é", " ", "[", "*a, ", "&a ",
    ];
    fuzz(&samples, &scraps, |text, rng| gives_a_draft("Makefile", text, rng));
}

#[test]
fn guides() {
    let samples = [
        "# Run\n\n```sh\nexport P=<your project>\nB=\"\"\n```\n\n1. Then:\n\n   ```bash\n   $ gcloud dataflow jobs run [JOB_NAME] --project $P --region REGION \\\n   >  --gcs-location gs://{bucket_name}/t\n   ```\n",
        "Text\ngcloud dataflow flex-template run a --template-file-gcs-location=gs://a/t\n\n    mvn exec:java -Dexec.args=\"--runner=DataflowRunner\"\n",
        "> ```\n> curl -d '{\"jobName\": \"a\", \"parameters\": {\"b\": \"${C}\"}}' https://h/v1b3/projects/p/locations/r/templates:launch?gcsPath=gs://a/t\n> ```\n",
    ];
    #[rustfmt::skip]
    let scraps = [
        "```", "```\n", "\n", "\n\n", "> ", "- ", "1. ", "    ", "[", "]", "](", "<", ">", "{", "}", "*", "_", "`", "\\", "\\\n",
        "$ ", "$(", "\"", "'", "é", "\t", "\ngcloud ", "<a>", "[AAA]",
    ];
    fuzz(&samples, &scraps, |text, rng| gives_a_draft("README.md", text, rng));
}

#[test]
fn terraform() {
    let samples = [
        "variable \"p\" { default = \"acme\" }\nvariable \"s\" { sensitive = true }\nlocals {\n  a = \"${var.p}-prod\"\n  b = merge({ x = local.a }, { y = lower(\"Y\") })\n}\nprovider \"google\" { region = var.REGION }\nresource \"google_dataflow_flex_template_job\" \"j\" {\n  name = local.a\n  container_spec_gcs_path = \"gs://a/t\"\n  max_workers = 2 * (3 + 1)\n  labels = local.b\n  parameters = { k = var.s, l = true ? \"a\" : \"b\" }\n}\n",
        "resource \"google_dataflow_job\" \"j\" {\n  count = 1\n  name = <<-E\n    %{ if true }a%{ endif }\n  E\n  template_gcs_path = \"gs://a/t\"\n  zone = \"us-east1-b\"\n  additional_experiments = [for e in [\"a\"] : e]\n}\n",
    ];
    #[rustfmt::skip]
    let scraps = [
        "(", ")", "[", "]", "{", "}", "\"", "${", "%{ if true }", "%{ endif }", "\"${", "}\"", "!", "-", "1 + ", " / 0", "true ? 1 : ",
        "local.a", ".a", "[0]", "[*]", ".*", "lower(", "\n", "#", "/*", "<<E\n", "\nE\n", "é", " ", "9999999999", "1e999", "a = 1\n",
    ];
    // Little damage leaves a whole file valid, so a third sample is only a template, which is put into a resource.
    let template = "gs://${lower(local.a)}/%{ if var.REGION == \"\" }a%{ else }${1 + 2 * 3}%{ endif }/and-a-longer-path/${[1, 2][0]}.json";
    let start = "locals { a = \"A\" }\nresource \"google_dataflow_job\" \"j\" {\n  template_gcs_path = <<END\n";
    fuzz(&[samples[0], samples[1], template], &scraps, |text, rng| {
        match text.contains("resource") {
            true => gives_a_draft("main.tf", text, rng),
            false => gives_a_draft("main.tf", &format!("{start}{text}\nEND\n}}\n"), rng),
        }
    });
}

/// The YAML and JSON that is not a manifest of ours.
#[test]
fn ci_files_state_and_config_connector() {
    let samples = [
        "substitutions: {_A: acme, _B: '${_A}-prod'}\nsteps:\n- name: gcr.io/cloud-builders/gcloud\n  env: [X=$_A]\n  args: [dataflow, jobs, run, a, '--project=$_B', --gcs-location=gs://a/t]\n- name: i\n  entrypoint: bash\n  args: [-c, 'python m.py --runner=DataflowRunner --x=$$X']\n",
        "env: {P: acme}\njobs:\n  a:\n    steps:\n    - env: &e {Q: '${{ env.P }}'}\n      run: |\n        gcloud dataflow flex-template run a --project $Q --region ${{ vars.REGION }} --template-file-gcs-location gs://a/t\n",
        r#"{"terraform_version": "1", "resources": [{"mode": "managed", "type": "google_dataflow_job", "name": "a", "instances": [{"index_key": 0, "attributes": {"name": "a", "job_id": "1", "zone": "us-east1-b", "max_workers": 2, "labels": {"a": "b"}, "parameters": {"p": "s"}}, "sensitive_attributes": [[{"value": "parameters"}, {"value": {"value": "p"}}]]}]}]}"#,
        r#"{"launchParameter": {"jobName": "a", "containerSpecGcsPath": "gs://a/t", "parameters": {"p": "${Q}"}, "environment": {"maxWorkers": 2, "additionalExperiments": ["a=b"]}}}"#,
        "apiVersion: dataflow.cnrm.cloud.google.com/v1beta1\nkind: DataflowJob\nmetadata:\n  name: a\n  labels: {a: b}\n  annotations: {cnrm.cloud.google.com/on-delete: cancel}\nspec:\n  zone: us-east1-b\n  templateGcsPath: gs://a/t\n  networkRef: {external: n}\n  parameters: {p: 1}\n",
    ];
    #[rustfmt::skip]
    let scraps = [
        "\n", ": ", "- ", "&e ", "*e", "*e, ", "[", "]", "{", "}", "${{ ", " }}", "${", "$_A", "$$", "$(", "\"", "'", "\\", "é", " ",
        "null", "1", ",", ".", "---\n", "\"a\": 1, ",
    ];
    fuzz(&samples, &scraps, |text, rng| gives_a_draft("f.yaml", text, rng));
}
