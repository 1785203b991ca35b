//! Just enough of Cloud Storage for Beam to stage its files. Only a simple upload, as of a template's
//! file, keeps its contents.

use std::collections::HashMap;

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Refusal, Request};

#[derive(Default)]
pub struct Storage {
    objects: HashMap<(String, String), Value>,
    uploads: HashMap<String, Upload>,
    contents: HashMap<(String, String), Vec<u8>>,
}

#[derive(Default)]
struct Upload {
    name: String,
    size: usize,
    checksum: u32,
}

impl Storage {
    pub fn handle(&mut self, request: &Request, headers: &HeaderMap) -> Result<Response, Refusal> {
        let header = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        match (request.method, request.path) {
            ("GET", ["storage", "v1", "b", bucket]) => {
                Ok(Json(json!({"name": bucket, "id": bucket, "projectNumber": "1"})).into_response())
            }
            ("GET", ["storage", "v1", "b", bucket, "o", name @ ..]) if request.parameter("alt") == "media" => {
                let contents = self.contents.get(&(bucket.to_string(), name.join("/")));
                Ok(contents
                    .ok_or_else(|| Refusal::not_found("No such object."))?
                    .clone()
                    .into_response())
            }
            ("POST", ["upload", "storage", "v1", "b", bucket, "o"]) if request.parameter("uploadType") == "media" => {
                let key = (bucket.to_string(), request.parameter("name").to_owned());
                let object =
                    json!({"bucket": bucket, "name": key.1, "size": request.body.len().to_string(), "generation": "1"});
                self.contents.insert(key.clone(), request.body.to_vec());
                self.objects.insert(key, object.clone());
                Ok(Json(object).into_response())
            }
            ("GET", ["storage", "v1", "b", bucket, "o", name @ ..]) => {
                let object = self.objects.get(&(bucket.to_string(), name.join("/")));
                Ok(Json(object.ok_or_else(|| Refusal::not_found("No such object."))?).into_response())
            }
            ("POST", ["upload", "storage", "v1", "b", bucket, "o"])
                if request.parameter("uploadType") == "resumable" =>
            {
                let in_body = request
                    .json()
                    .ok()
                    .and_then(|body| body["name"].as_str().map(str::to_owned));
                let id = fastrand::u64(..).to_string();
                let location = format!(
                    "http://{}/upload/storage/v1/b/{bucket}/o?upload_id={id}",
                    header(header::HOST)
                );
                self.uploads.insert(
                    id,
                    Upload {
                        name: in_body.unwrap_or_else(|| request.parameter("name").to_owned()),
                        ..Upload::default()
                    },
                );
                Ok([(header::LOCATION, location)].into_response())
            }
            ("PUT", ["upload", "storage", "v1", "b", bucket, "o"]) => {
                self.append(bucket, request, !header(header::CONTENT_RANGE).ends_with("/*"))
            }
            _ => Err(Refusal::not_found(
                "The emulator's Cloud Storage only reads objects, and takes simple and resumable uploads.",
            )),
        }
    }

    fn append(&mut self, bucket: &str, request: &Request, is_last: bool) -> Result<Response, Refusal> {
        let id = request.parameter("upload_id");
        let mut upload = self
            .uploads
            .remove(id)
            .ok_or_else(|| Refusal::not_found("No such upload."))?;
        upload.size += request.body.len();
        upload.checksum = crc32c::crc32c_append(upload.checksum, request.body);
        if !is_last {
            let range = format!("bytes=0-{}", upload.size.saturating_sub(1));
            self.uploads.insert(id.to_owned(), upload);
            return Ok((StatusCode::PERMANENT_REDIRECT, [(header::RANGE, range)]).into_response());
        }
        let checksum = data_encoding::BASE64.encode(&upload.checksum.to_be_bytes());
        let object = json!({"bucket": bucket, "name": upload.name, "size": upload.size.to_string(), "crc32c": checksum, "generation": "1"});
        self.objects.insert((bucket.to_owned(), upload.name), object.clone());
        Ok(Json(object).into_response())
    }
}
