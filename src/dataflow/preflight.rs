//! The calls by which `doctor` asks about a project. None changes anything.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, READ_DEADLINE};
use crate::api::JobAddress;
use crate::rules::preflight::Resource;
use crate::text::{plain, url_part};
use crate::wire::{CallError, ErrorKind, sibling_endpoint};

/// A classic template holds its whole graph, and is never read. Spec and metadata files are small.
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Held {
    pub permissions: Vec<String>,
}

impl Client {
    fn sibling(&self, service: &str, path: &str) -> String {
        format!("{}/{path}", sibling_endpoint(&self.endpoint, service))
    }

    pub async fn check_token(&self, caller: &JobAddress) -> Result<(), CallError> {
        self.credentials
            .headers(&self.http, caller.identity.as_deref())
            .await
            .map(drop)
    }

    pub async fn project_number(&self, caller: &JobAddress) -> Result<String, CallError> {
        let url = self.sibling(
            "cloudresourcemanager",
            &format!("v3/projects/{}", url_part(&caller.project)),
        );
        let project: Value = self.read("project", caller, &url, &[]).await?;
        let number = project["name"].as_str().and_then(|name| name.strip_prefix("projects/"));
        number
            .map(str::to_owned)
            .ok_or_else(|| CallError::new(ErrorKind::Doubt, "the reply has no project number"))
    }

    pub async fn disabled_services(&self, caller: &JobAddress, services: &[String]) -> Result<Vec<String>, CallError> {
        let project = url_part(&caller.project);
        let url = self.sibling("serviceusage", &format!("v1/projects/{project}/services:batchGet"));
        let names: Vec<String> = services
            .iter()
            .map(|name| format!("projects/{project}/services/{name}"))
            .collect();
        let query: Vec<_> = names.iter().map(|name| ("names", name.as_str())).collect();
        let reply: Value = self.read("services", caller, &url, &query).await?;
        let listed = || reply["services"].as_array().into_iter().flatten();
        let is_on = |name: &str| {
            listed()
                .any(|service| plain(&service["name"]).ends_with(&format!("/{name}")) && service["state"] == "ENABLED")
        };
        Ok(services.iter().filter(|name| !is_on(name)).cloned().collect())
    }

    /// Those of the `permissions` that the caller has.
    pub async fn permissions(
        &self,
        caller: &JobAddress,
        resource: &Resource,
        permissions: &[&str],
    ) -> Result<Vec<String>, CallError> {
        let post = |url: String| self.http.post(url).json(&json!({"permissions": permissions}));
        let request = match resource {
            Resource::Project(project) => post(self.sibling(
                "cloudresourcemanager",
                &format!("v3/projects/{}:testIamPermissions", url_part(project)),
            )),
            Resource::Account(email) => post(self.sibling(
                "iam",
                &format!("v1/projects/-/serviceAccounts/{}:testIamPermissions", url_part(email)),
            )),
            Resource::Bucket(bucket) => {
                let url = self.sibling(
                    "storage",
                    &format!("storage/v1/b/{}/iam/testPermissions", url_part(bucket)),
                );
                self.http
                    .get(url)
                    .query(&permissions.iter().map(|name| ("permissions", name)).collect::<Vec<_>>())
            }
        };
        Ok(self
            .send::<Held>("permissions", caller, request.timeout(READ_DEADLINE))
            .await?
            .permissions)
    }

    fn object_url(&self, (bucket, object): (&str, &str)) -> String {
        self.sibling(
            "storage",
            &format!("storage/v1/b/{}/o/{}", url_part(bucket), url_part(object)),
        )
    }

    pub async fn file_size(&self, caller: &JobAddress, file: (&str, &str)) -> Result<u64, CallError> {
        let about: Value = self.read("storage", caller, &self.object_url(file), &[]).await?;
        plain(&about["size"])
            .parse()
            .map_err(|_| CallError::new(ErrorKind::Doubt, "the reply has no size"))
    }

    pub async fn json_file(&self, caller: &JobAddress, file: (&str, &str)) -> Result<Value, CallError> {
        if self.file_size(caller, file).await? > LARGEST_FILE {
            return Err(CallError::new(
                ErrorKind::Rejected,
                "the file is larger than the limit of 1 MiB",
            ));
        }
        self.read("storage", caller, &self.object_url(file), &[("alt", "media")])
            .await
    }
}
