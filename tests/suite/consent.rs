use serde_json::{Value, json};

use crate::support::*;

/// Each page's outcome and title.
fn answers(pages: &[&str], args: &[&str]) -> Vec<String> {
    let site = Site::folder("consent");
    let urls: Vec<_> = pages.iter().map(|page| site.url(page).parse::<url::Url>().unwrap().to_string()).collect();
    let scan = crawl(&urls.iter().map(String::as_str).chain(args.iter().copied()).collect::<Vec<_>>());
    let record = |url: &String| scan.records.iter().find(|record| record["url"] == *url).unwrap();
    let answer = |record: &Value| format!("{} {}", record["consent"]["outcome"], record["title"]).replace('"', "");
    urls.iter().map(record).map(answer).collect()
}

#[test]
fn a_visit_has_two_phases_around_a_late_banner_that_reloads_its_page() {
    for (choice, phase) in [("accept", "accepted"), ("reject", "rejected")] {
        let site = Site::folder("consent");
        let scan = crawl_graphs(&[&site.url("/late.html"), "--consent", choice]);
        let consent = json!({ "banner": "generic", "outcome": phase, "reason": null, "tcf_string": choice });
        assert_eq!((&scan.records[0]["consent"], &scan.records[0]["graph"]["unattributed"]), (&consent, &json!(0)));
        let rows = scan.query("requests", &["--text", "/echo"]);
        let queries = column(&rows, "/url").into_iter().map(|url| url.split('?').next_back().unwrap().to_owned());
        let phases: Vec<_> =
            queries.zip(column(&rows, "/phase")).map(|(query, phase)| format!("{query}: {phase}")).collect();
        let later = [format!("{choice}-true: {phase}"), format!("before: {phase}"), format!("after-{choice}: {phase}")];
        assert_eq!((&*phases[0], &phases[1..]), ("before: before consent", &later[..]));
        assert!(!column(&scan.query("scripts", &["--source"]), "/source").concat().contains("probe"));
    }
}

#[test]
fn a_banner_is_noted_and_answered_in_any_frame_or_shadow_root() {
    let pages = ["/placed.html?open", "/placed.html?closed", "/placed.html?frame"];
    for browser in both_browsers() {
        assert_eq!(answers(&pages, &[&browser, "--consent=reject"]), ["rejected "; 3], "{browser}");
    }
    assert_eq!(answers(&["/late.html", "/none.html"], &[]), ["untouched ", "no banner "]);
}

#[test]
fn a_second_layer_is_saved_only_with_every_purpose_off() {
    assert_eq!(answers(&["/layers.html", "/layers.html?stuck"], &["--consent=reject"]), ["rejected N,D", "failed "]);
}

#[test]
fn rejections_are_known_by_their_words() {
    let labels = [
        "Ce site utilise des cookies.|Tout accepter|Continuer sans accepter",
        "Deze site gebruikt cookies.|Akkoord|Niet akkoord",
        "Wir verwenden hier Cookies.|Zustimmen|Nur notwendige Cookies akzeptieren",
        "Ta strona używa ciasteczek.|Zgadzam się|Nie zgadzam się",
        "Käytämme sivustolla evästeitä.|Hyväksy kaikki|Vain välttämättömät",
        "Мы используем файлы cookie.|Принять|Отклонить",
        "当サイトではクッキーを使用しています。|同意する|同意しない",
        "This site uses cookies.|I agree|I do not agree",
    ];
    let pages = labels.map(|labels| format!("/labels.html?{labels}"));
    let pages = pages.each_ref().map(String::as_str);
    assert_eq!(answers(&pages, &["--consent=reject"]), ["rejected other"; 8]);
    assert_eq!(answers(&pages, &["--consent=accept"]), ["accepted accept"; 8]);
}

#[test]
fn nothing_is_clicked_that_might_accept_or_is_no_consent_control() {
    let others = [
        "Close",
        "Accept non-essential cookies",
        "No problem",
        "Confirm",
        "Reject and subscribe",
        "Allow necessary and marketing",
    ];
    let pages = others.map(|other| format!("/labels.html?This site uses cookies.|OK|{other}"));
    assert_eq!(answers(&pages.each_ref().map(String::as_str), &["--consent=reject"]), ["no way to reject "; 6]);
    for choice in ["--consent=accept", "--consent=reject"] {
        assert_eq!(answers(&["/none.html"], &[choice]), ["no banner "]);
    }
}

#[test]
fn a_users_rules_are_run_but_none_that_only_hides() {
    let rule = |name: &str, opt_out: Value| json!({ "name": name, "detectCmp": [{ "exists": "#odd" }], "detectPopup": [{ "visible": "#odd" }], "optIn": [], "optOut": opt_out });
    let (hides, clicks) =
        (rule("hides", json!([{ "hide": "#odd" }])), rule("clicks", json!([{ "waitForThenClick": "xpath///i" }])));
    let desk = Desk::new();
    let answer = |rules: Value| {
        answers(&["/odd.html"], &["--consent=reject", "--consent-rules", &desk.file("rules.json", rules.to_string())])
    };
    assert_eq!(answer(json!({ "autoconsent": [hides, clicks] })), ["rejected no"]);
    assert_eq!(answer(json!([hides])), ["no way to reject "]);
    let refused = desk.command(&["localhost:9", "--consent-rules", &desk.file("other.json", "{}")]).output().unwrap();
    Run::from(refused).expect(2, "rule 1 lacks");
}

#[test]
fn labels_that_could_be_misread_have_their_true_role_or_none() {
    let site = Site::pages(&[
        ("/", &page_file("consent/roles.html")),
        ("/words.js", include_str!("../../src/probe/js/words.js")),
    ]);
    assert_eq!(crawl(&[&site.url("/"), "--no-graph"]).records[0]["title"], "wrong:");
}
