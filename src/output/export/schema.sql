CREATE TABLE pages (
  id INTEGER PRIMARY KEY, url TEXT, final_url TEXT, status TEXT, http_status INTEGER, error TEXT, depth INTEGER,
  scraped_at TEXT, title TEXT, word_count INTEGER, markdown TEXT, screenshot TEXT, html TEXT, graph TEXT,
  extra TEXT -- the keys that pipelines added, as JSON
);
CREATE VIRTUAL TABLE pages_fts USING fts5(title, markdown, content = 'pages', content_rowid = 'id');
