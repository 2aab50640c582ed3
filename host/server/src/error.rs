//! Every refusal, in the shape that the command prints, and the status of each library error.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tenon::{Error, Problem, Refusal as Why, Remedy, StoreError};

/// Messages quote what they were given, which may be megabytes.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

pub type ApiResult<T = Response> = Result<T, ApiError>;

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: StatusCode,
    kind: &'static str,
    pub message: String,
    problems: Vec<Problem>,
}

impl ApiError {
    pub fn new(status: StatusCode, kind: &'static str, message: impl Into<String>) -> Self {
        let mut message: String = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            // The remedy is at the end.
            let from = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
            let to = message.floor_char_boundary(message.len() - MAX_MESSAGE_BYTES / 2);
            message.replace_range(from..to, "…");
        }
        Self { status, kind, message, problems: Vec::new() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_input", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub fn body(&self) -> Value {
        json!({ "ok": false, "error": { "kind": self.kind, "message": self.message }, "problems": self.problems })
    }
}

/// Words a remedy as the HTTP API's routes and fields.
fn http_remedy(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::Resume(run_id) => format!("go on with POST /api/runs/{run_id}/resume"),
        Remedy::ListRuns => "GET /api/runs shows those there are".into(),
        Remedy::ChoosePause(ids) => format!("choose one of {ids} with `pause`"),
        Remedy::Decide => "`approve` or `reject`".into(),
        Remedy::Settle => "`retry`, `done` or `fail`".into(),
        Remedy::GiveWholeCall => {
            "to add an argument or leave one out, give the whole call in `arguments`".into()
        }
        Remedy::OmitLatest => "leave `latest` out".into(),
        _ => return None,
    })
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let (status, kind) = match &error {
            Error::Refused(Why::Invalid, _) => (StatusCode::BAD_REQUEST, error.kind()),
            Error::Refused(Why::Missing, _) => (StatusCode::NOT_FOUND, "not_found"),
            Error::Refused(Why::Conflict, _) | Error::Store(StoreError::Busy { .. }) => {
                (StatusCode::CONFLICT, "conflict")
            }
            Error::Refused(Why::Outdated, _) => (StatusCode::PRECONDITION_FAILED, "outdated"),
            Error::Definitions(_) | Error::Compile(_) => (StatusCode::UNPROCESSABLE_ENTITY, error.kind()),
            Error::Refused(Why::Denied, _) => (StatusCode::FORBIDDEN, "forbidden"),
            Error::Refused(Why::Quota, _) => (StatusCode::FORBIDDEN, error.kind()),
            Error::Refused(Why::TooLarge, _) => (StatusCode::PAYLOAD_TOO_LARGE, error.kind()),
            Error::Refused(Why::TenantBusy, _) => (StatusCode::TOO_MANY_REQUESTS, error.kind()),
            Error::Store(StoreError::Damaged(_)) => (StatusCode::INTERNAL_SERVER_ERROR, error.kind()),
            Error::Store(_) | Error::Refused(Why::Busy, _) => (StatusCode::SERVICE_UNAVAILABLE, error.kind()),
            Error::Failed(_) if error.kind() != "config" => (StatusCode::BAD_GATEWAY, error.kind()),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, error.kind()),
        };
        Self {
            problems: error.problems().to_vec(),
            ..Self::new(status, kind, error.message().worded(http_remedy))
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // For the log.
        response.extensions_mut().insert(self);
        response
    }
}
