//! The files of `server/console/`, which are served as they are written.

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::Routes;

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../../console/", $name)))),+]
    };
}

pub fn routes() -> Routes {
    let files = files![
        "index.html",
        "icon.svg",
        "main.js",
        "lib/api.js",
        "lib/dom.js",
        "lib/format.js",
        "lib/highlight.js",
        "lib/icons.js",
        "lib/widgets.js",
        "pages/login.js",
        "pages/queries.js",
        "pages/query.js",
        "pages/sql.js",
        "pages/system.js",
        "pages/table.js",
        "pages/tables.js",
        "plan/graph.js",
        "plan/inspector.js",
        "plan/layout.js",
        "plan/model.js",
        "plan/viewport.js",
        "sql/editor.js",
        "sql/results.js",
        "style/base.css",
        "style/plan.css",
        "style/shell.css",
        "style/sql.css",
        "style/widgets.css",
    ];
    files.into_iter().fold(Routes::new(), |routes, (name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        let path = format!("/{}", name.trim_end_matches("index.html"));
        routes.route(&path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    })
}
